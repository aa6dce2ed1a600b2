"""Change types, review statuses, footprint findings and the default minimum building area."""

from typing import Literal

Kind = Literal["new", "demolished", "changed"]
Status = Literal["unreviewed", "accepted", "rejected"]
Finding = Literal["standing", "extended", "gone", "hidden", "not assessed"]  # of a footprint
Permitted = Literal["yes", "exceeds", "no"]  # "exceeds" is clearly larger than its permits
Scope = Literal["whole", "part"]  # "part" is a change to a building that is in both images

CODES: dict[Kind, int] = {"new": 1, "demolished": 2, "changed": 3}  # as stored in change.tif
DEFAULT_MIN_AREA = 10.0  # m²
