"""What a model file says about itself."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from roofdiff.errors import RoofdiffError
from roofdiff.imagery.layout import PixelSizes

METADATA_KEY = "roofdiff"
FIRST_LOOK_KEY = "roofdiff.first_look"  # another model file, in base64
FORMAT_VERSION = 1
STRIDE = 32  # networks take sides that are multiples of this


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    network: str
    options: dict[str, Any] = {}  # of the network
    directions: tuple[Literal["new", "demolished", "changed"], ...]  # one for each output band
    pixel_sizes: PixelSizes
    threshold: float = Field(default=0.5, gt=0, le=1)
    tile: int = Field(default=1024, ge=32, le=8192)
    margin: int = Field(default=32, ge=0, le=1024)
    local: bool = True  # if not, its results depend on the tile, which is therefore fixed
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

    def as_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: self.model_dump_json()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], file: object) -> "Description":
        try:
            fields = json.loads(metadata[METADATA_KEY])
            if fields["format_version"] > FORMAT_VERSION:
                cause = f"is in model format {fields['format_version']}, from a later roofdiff"
                raise RoofdiffError(file, cause, "Upgrade roofdiff.")
            return cls.model_validate(fields)
        except (KeyError, TypeError, ValueError) as error:
            cause = "is not a roofdiff model: its description is missing or damaged"
            raise RoofdiffError(file, cause, "Give a file that `roofdiff train` wrote.") from error
