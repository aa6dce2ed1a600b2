"""Finding a parcel by its number, however another office or a caller spells it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

GROUPS = re.compile(r"[^\W_]+")  # the runs of letters and digits between separators
NONZERO = re.compile("[1-9]")


def is_number(label: str | None) -> bool:
    """Return whether a label is a parcel number, and not a placeholder such as UNKNOWN or 0."""
    return bool(label and NONZERO.search(label))


class ParcelNumbers:
    """The numbers of a parcel layer."""

    def __init__(self, labels: Iterable[str | None]) -> None:
        self._labels = {label for label in labels if label}

    def find(self, text: str) -> list[str]:
        """Return the numbers that `text` can mean, ignoring case, separators and leading zeros.

        The strictest spelling that matches decides. Several results mean that it is ambiguous.
        """
        if text in self._labels:
            return [text]
        if text.endswith(".0") and text[:-2].isdigit():  # it was saved as a float
            return self.find(text[:-2])
        groups = _groups(text)
        found = {label for key in _loosest(groups) for label in self._index.get(key, ())}
        for separator in ("-", "") if len(found) > 1 else ():
            spelled = separator.join(groups)
            if alike := [label for label in found if separator.join(_groups(label)) == spelled]:
                return sorted(alike)
        return sorted(found)

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for label in self._labels:
            for key in _loosest(_groups(label)):
                index[key].append(label)
        return index


def _groups(number: str) -> list[str]:
    return GROUPS.findall(number.casefold())


def _loosest(groups: list[str]) -> set[str]:
    """Return a number's spellings without the leading zeros of the whole, and of each group."""
    if not groups:
        return set()
    return {"".join(groups).lstrip("0"), "-".join([group.lstrip("0") for group in groups])}
