"""What counts as a building, and the words for what happened to one."""

from typing import Literal

Kind = Literal["new", "demolished", "changed"]
Status = Literal["unreviewed", "accepted", "rejected"]
Finding = Literal["standing", "extended", "gone", "hidden", "not assessed"]  # of a footprint
Scope = Literal["whole", "part"]  # a part belongs to a building that stands on both dates

CODES: dict[Kind, int] = {"new": 1, "demolished": 2, "changed": 3}  # as stored in change.tif
DEFAULT_MIN_AREA = 10.0  # m²
