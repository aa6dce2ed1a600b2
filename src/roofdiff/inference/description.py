"""The metadata stored in a model file."""

import json
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from roofdiff._support.versions import Fields, migrated
from roofdiff.errors import RoofdiffError
from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.maps import ROOF_BANDS, Maps, Percent
from roofdiff.kinds import Kind

METADATA_KEY = "roofdiff"
FORMAT_VERSION = 3
STRIDE = 32  # networks take sides that are multiples of this
PART_SHARE = 0.6  # by default, an addition needs this share of a whole building's confidence

Output = Literal["change", "roofs", "hidden", "obscured"]  # the fields of `Maps`
GRAPH_OUTPUTS = {name: name for name in get_args(Output)} | {"change": "probabilities"}

# What a graph does. With "roofs", it reads `before` alone and returns its roofs in place of change.
# With "layer", `before` is a picture of a footprint layer, with white footprints on black.
Task = Literal["change", "roofs", "layer"]
# Each of these metadata keys may hold a further model file, in base64.
PRESCREEN_KEY = "roofdiff.first_look"
TASK_KEYS: dict[Task, str] = {"roofs": "roofdiff.one_date", "layer": "roofdiff.layer"}


def _from_version_1(fields: Fields) -> Fields:
    """In version 1, roofnet had one more block by default, and no roof decoder."""
    if fields["network"] != "roofnet":
        return fields
    options = {"blocks": [1, 1, 2], "roofs": False} | fields.get("options", {})
    return fields | {"options": options, "stride": 16}


def _from_version_2(fields: Fields) -> Fields:
    """Version 2 had a flag in place of `task`, and no network for footprint layers."""
    return fields | {"task": "roofs" if fields.get("one_date") else "change"}


MIGRATIONS = {1: _from_version_1, 2: _from_version_2}


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    network: str
    options: dict[str, Any] = {}  # of the network
    task: Task = "change"
    directions: tuple[Kind, ...]  # one for each band of change
    outputs: tuple[Output, ...] = ("change",)
    pixel_sizes: PixelSizes
    threshold: float = Field(default=0.5, gt=0, le=1)
    calibration: dict[str, float] | None = None  # weights; see `roofdiff.buildings.confidence`
    gone_calibration: dict[str, float] | None = None  # the same, for footprints with no building
    min_confidence: float = Field(default=0, ge=0, le=1)  # buildings below this are dropped
    part_share: float = Field(default=PART_SHARE, gt=0)  # scales that for additions
    candidate: float = Field(default=0.05, gt=0, le=1)  # its threshold when it prescreens
    tile: int = Field(default=1024, ge=32, le=8192)
    margin: int = Field(default=32, ge=0, le=1024)
    local: bool = True  # results depend only on nearby pixels; if not, the tile size is fixed
    stride: Literal[16, 32] = 32  # it also takes sides that are multiples of this
    input_size: int | None = None  # the one size that its graph takes, if there is only one
    features: bool = False  # its graph has a "features" output, used to rank items for review
    second_pass: bool = False  # doubtful changes are run again on flipped images, and averaged
    min_max: bool = False  # each image is first stretched to its own minimum and maximum
    precision: Literal["float32", "int8"] = "float32"
    data: tuple[str, ...] = ()
    terms: str = ""
    known_failures: tuple[str, ...] = ()
    scores: list[dict[str, Any]] = []  # data, split, pairs, and F1 by precision
    training: dict[str, Any] = {}

    @property
    def block(self) -> int:
        """The default block side in pixels, which is a whole number of tiles."""
        return self.tile if self.local else self.tile * max(1024 // self.tile, 1)

    def blank(self, shape: tuple[int, ...]) -> Percent:
        """Return maps of zeros, one for each of the model's outputs."""
        bands = {"change": len(self.directions), "roofs": len(ROOF_BANDS)}
        return Maps(**{n: np.zeros((bands.get(n, 1), *shape), np.uint8) for n in self.outputs})

    def as_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: self.model_dump_json()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], file: object) -> "Description":
        try:
            fields = json.loads(metadata[METADATA_KEY])
            return cls.model_validate(migrated(fields, FORMAT_VERSION, MIGRATIONS, file))
        except (KeyError, TypeError, ValueError) as error:
            cause = "is not a roofdiff model: its description is missing or damaged"
            raise RoofdiffError(file, cause, "Pass a file that `roofdiff train` wrote.") from error
