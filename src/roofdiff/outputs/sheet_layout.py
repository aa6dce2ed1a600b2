"""Fitting a parcel sheet's text on one page: first with smaller type, and then by shortening it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# The sizes of pages/parcels.html.
WIDTH_MM = 176
TEXT_AND_PAIR_MM, STRIP_MM = 212, 28  # a strip of images takes its height from the first
LINE_EM, CHARACTER_EM, MM_PER_PT = 1.25, 0.58, 0.353  # the pictures give way to wider text
BUILDING_LINES, PERMIT_LINES, HEADER_LINES = 2.5, 1.45, 4.5
NAME_CHARACTERS, MAX_PERMITS = 30, 8


class SheetLayout(NamedTuple):
    font_pt: int
    pair_mm: int  # the least height that is left for the before and after pictures
    characters: int  # of a column's value; a note may have four times as many
    rows: int  # of buildings; there may be three times as many columns

    @property
    def permits(self) -> int:
        return min(self.rows, MAX_PERMITS)

    def value(self, text: str) -> str:
        return _shortened(text, self.characters)

    def note(self, text: str) -> str:
        return _shortened(text, 4 * self.characters)

    def columns(self, columns: Mapping[str, str]) -> list[tuple[str, str]]:
        shown = list(columns.items())[: 3 * self.rows]
        return [(name[:NAME_CHARACTERS], self.value(value)) for name, value in shown]

    def text_mm(self, notes: Sequence[str], permits: int, columns: Mapping[str, str]) -> float:
        """Return the estimated height of the text. `notes` has an entry for each building."""
        em = self.font_pt * MM_PER_PT
        line = WIDTH_MM / (CHARACTER_EM * em)  # in characters
        lines = HEADER_LINES + PERMIT_LINES * min(permits, self.permits)
        lines += sum(
            BUILDING_LINES + math.ceil(len(self.note(n)) / line) for n in notes[: self.rows]
        )
        halves = (math.ceil(2 * len(": ".join(both)) / line) for both in self.columns(columns))
        return (lines + sum(halves) / 2) * LINE_EM * em


LAYOUTS = (  # from the most to the least generous
    *(SheetLayout(pt, 10 * pt - 10, 2000, 30) for pt in (9, 8, 7)),
    *(SheetLayout(6, 50, characters, 30) for characters in (2000, 800, 500, 350, 250, 170)),
    *(SheetLayout(6, 50, 100, rows) for rows in (20, 16, 12, 10, 8, 6, 5, 4)),
)


def fitting_layout(
    notes: Sequence[str], permits: int, columns: Mapping[str, str], has_strip: bool
) -> SheetLayout:
    """Return the most generous layout in which a sheet fits on its page."""
    room = TEXT_AND_PAIR_MM - STRIP_MM * has_strip
    fitting = (one for one in LAYOUTS if one.text_mm(notes, permits, columns) + one.pair_mm <= room)
    return next(fitting, LAYOUTS[-1])


def _shortened(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else f"{text[:characters]}… (shortened)"
