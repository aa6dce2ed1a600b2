"""What a model file says about itself."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from roofdiff._support.versions import Fields, migrated
from roofdiff.errors import RoofdiffError
from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.maps import ROOF_BANDS, Maps, Percent
from roofdiff.kinds import Kind

METADATA_KEY = "roofdiff"
# Each of these holds another model file, in base64.
FIRST_LOOK_KEY, ONE_DATE_KEY = "roofdiff.first_look", "roofdiff.one_date"
FORMAT_VERSION = 2
STRIDE = 32  # networks take sides that are multiples of this

Output = Literal["change", "roofs", "hidden"]  # the fields of `Maps`
GRAPH_OUTPUTS = {"change": "probabilities", "roofs": "roofs", "hidden": "hidden"}


def _from_version_1(fields: Fields) -> Fields:
    """In version 1, roofnet had one more block by default, and no roof decoder."""
    if fields["network"] != "roofnet":
        return fields
    options = {"blocks": [1, 1, 2], "roofs": False} | fields.get("options", {})
    return fields | {"options": options, "stride": 16}


MIGRATIONS = {1: _from_version_1}


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    network: str
    options: dict[str, Any] = {}  # of the network
    directions: tuple[Kind, ...]  # one for each band of change
    outputs: tuple[Output, ...] = ("change",)
    pixel_sizes: PixelSizes
    threshold: float = Field(default=0.5, gt=0, le=1)
    calibration: dict[str, float] | None = None  # weights; see `roofdiff.buildings.confidence`
    min_confidence: float = Field(default=0, ge=0, le=1)  # weaker buildings are dropped
    candidate: float = Field(default=0.05, gt=0, le=1)  # its threshold when used as a first look
    tile: int = Field(default=1024, ge=32, le=8192)
    margin: int = Field(default=32, ge=0, le=1024)
    local: bool = True  # if not, its results depend on the tile, which is therefore fixed
    stride: Literal[16, 32] = 32  # it also takes sides that are multiples of this
    input_size: int | None = None  # the one size that its graph takes, if there is only one
    one_date: bool = False  # it reads `before` alone, and gives its roofs in place of change
    features: bool = False  # its graph has an output of this name, which review learns from
    min_max: bool = False  # each date is first stretched to its own extremes
    precision: Literal["float32", "int8"] = "float32"
    data: tuple[str, ...] = ()
    terms: str = ""
    known_failures: tuple[str, ...] = ()
    scores: list[dict[str, Any]] = []  # data, split, pairs, and F1 by precision
    training: dict[str, Any] = {}

    @property
    def block(self) -> int:
        """The default side of a unit of work: a whole number of tiles."""
        return self.tile if self.local else self.tile * max(1024 // self.tile, 1)

    def blank(self, shape: tuple[int, ...]) -> Percent:
        """Zeros, for each of its outputs."""
        bands = {"change": len(self.directions), "roofs": len(ROOF_BANDS), "hidden": 1}
        return Maps(**{name: np.zeros((bands[name], *shape), np.uint8) for name in self.outputs})

    def as_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: self.model_dump_json()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], file: object) -> "Description":
        try:
            fields = json.loads(metadata[METADATA_KEY])
            return cls.model_validate(migrated(fields, FORMAT_VERSION, MIGRATIONS, file))
        except (KeyError, TypeError, ValueError) as error:
            cause = "is not a roofdiff model: its description is missing or damaged"
            raise RoofdiffError(file, cause, "Give a file that `roofdiff train` wrote.") from error
