"""Finding a parcel by its number, however another office or a caller spells it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

GROUPS = re.compile(r"[^\W_]+")  # the runs of letters and digits between separators
NONZERO = re.compile("[1-9]")
# Spellings of a number's groups, from the strictest to the loosest.
SPELLINGS: tuple[Callable[[list[str]], set[str]], ...] = (
    lambda groups: {"-".join(groups)},
    lambda groups: {"".join(groups)},
    lambda groups: {"".join(groups).lstrip("0"), "-".join(g.lstrip("0") for g in groups)},
)


def is_number(label: str | None) -> bool:
    """Return whether a label is a parcel number, and not a placeholder such as UNKNOWN or 0."""
    return bool(label and NONZERO.search(label))


class ParcelNumbers:
    """The numbers of a parcel layer."""

    def __init__(self, labels: Iterable[str | None]) -> None:
        self._labels = {label for label in labels if label}
        self._index = cache(self._indexed)  # a spelling is only indexed once it is needed

    def find(self, text: str) -> list[str]:
        """Return the numbers that `text` can mean, ignoring case, separators and leading zeros.

        The strictest spelling that matches decides. Several results mean that it is ambiguous.
        """
        if text in self._labels:
            return [text]
        if text.endswith(".0") and text[:-2].isdigit():  # it was saved as a float
            return self.find(text[:-2])
        groups = GROUPS.findall(text.casefold())
        for spelling in SPELLINGS if groups else ():
            index = self._index(spelling)
            if found := {label for key in spelling(groups) for label in index.get(key, ())}:
                return sorted(found)
        return []

    def _indexed(self, spelling: Callable[[list[str]], set[str]]) -> dict[str, list[str]]:
        index = defaultdict(list)
        for label in self._labels:
            for key in spelling(GROUPS.findall(label.casefold())):
                index[key].append(label)
        return index
