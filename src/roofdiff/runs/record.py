"""run.json: what went in, what was done to it, and what came out."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from roofdiff._support.versions import Migrations, migrated
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.registration import Correction, Offset
from roofdiff.imagery.stretch import Stretch
from roofdiff.parcels.areas import unit_m
from roofdiff.parcels.joins import Joins
from roofdiff.runs.names import RECORD

FORMAT_VERSION = 1
MIGRATIONS: Migrations = {}


class Origin(BaseModel):
    """Where an input came from: imagery, or a footprint layer."""

    source: str  # as the user gave it
    location: str | list[str]  # the path or URL from which to reopen it
    date: str | None
    crs: str | None


class Input(Origin):
    """A before or after image, and how it was read."""

    files: int
    pixel_size_m: list[float] | None
    data_type: str
    rgb_bands: tuple[int, ...]
    bands_chosen_by: str
    validity_from: list[str]
    stretch: Stretch | None


class Inputs(BaseModel):
    before: Input | Origin | None  # an earlier image, a footprint layer, or nothing
    after: Input

    @property
    def given(self) -> list[Origin]:
        return [self.before, self.after] if self.before else [self.after]

    @property
    def dates(self) -> tuple[str | None, str | None]:
        return self.before.date if self.before else None, self.after.date

    @property
    def has_earlier_image(self) -> bool:
        return isinstance(self.before, Input)

    @property
    def titles(self) -> tuple[str, str]:
        """The captions of the before and after pictures in the report and review pages."""
        return "Before" if self.has_earlier_image else "Footprint layer", "After"


class GridFacts(BaseModel):
    crs: str | None
    width: int
    height: int
    transform: tuple[float, ...]
    pixel_size_m: float
    model_pixels: tuple[int, int]  # the width and height of the working grid
    model_pixel_size_m: float


class ModelFacts(BaseModel):
    name: str
    sha256: str
    device: str
    network: str
    precision: str
    terms: str
    first_look: bool


class Settings(BaseModel):
    threshold: float
    min_area_m2: float
    pixel_size_m: float | None
    aoi: str | None
    parcels: str | None = None
    parcel_field: str | None = None
    square: bool
    register_: bool = Field(alias="register")  # BaseModel has a `register` of its own
    block_size: int
    threads: int
    scheduler: str | None


class StoredCorrection(BaseModel):
    """The fields of a `Correction`, so that review and training can align the imagery again."""

    nodes: list[list[tuple[float, float]]]
    cell: tuple[float, float]
    origin: tuple[float, float]

    @classmethod
    def of(cls, correction: Correction | None) -> "StoredCorrection | None":
        if correction is None:
            return None
        return cls(**asdict(correction) | {"nodes": correction.nodes.round(3).tolist()})

    def restored(self) -> Correction:
        return Correction(np.array(self.nodes), self.cell, self.origin)


class FlightFacts(Input):
    """A further image of `history`, and its alignment to the after image."""

    date: str
    offset: Offset
    correction: StoredCorrection | None


class FootprintFacts(BaseModel):
    """A run's footprint layer, its alignment and its findings."""

    location: str
    field: str
    sha256: str  # of its outlines
    offset: Offset
    correction: StoredCorrection | None
    findings: dict[str, int] = {}  # the number of footprints with each finding
    unlisted: int = 0  # whole new buildings that the layer lacks
    already_listed: int = 0  # new buildings that the layer already has
    already_listed_m2: float = 0


class PermitFacts(BaseModel):
    location: str
    format: dict[str, str]  # the columns and choices that the user stated


class ZoneFacts(BaseModel):
    location: str
    field: str


class ImageHash(BaseModel):
    """Perceptual hashes of both images at a pixel of the working grid; see `image_hashes`."""

    x: int
    y: int
    before: str
    after: str


class Record(BaseModel):
    inputs: Inputs
    grid: GridFacts
    registration: Offset
    notes: list[str]
    format_version: int = FORMAT_VERSION
    id: str
    created: str
    model: ModelFacts
    settings: Settings
    versions: dict[str, str]
    correction: StoredCorrection | None
    image_hashes: list[ImageHash] = Field(default=[], alias="glimpses")  # its key in run.json
    footprints: FootprintFacts | None = None
    parcel_unit_m: float | None = None  # the unit of the parcels' CRS, if that is a local one
    permits: PermitFacts | None = None
    zones: ZoneFacts | None = None
    # The rest is filled in as the run goes on.
    history: list[FlightFacts] = []
    blocks_computed: int = 0
    timings_s: dict[str, float] = {}
    areas_m2: dict[str, float] = {}  # assessed, not_assessed, and each change type
    counts: dict[str, int] = {}
    statuses: dict[str, int] = {}
    left_out: dict[str, int] = {}  # buildings excluded from `counts`, by status
    permitted: dict[str, int] | None = None  # with permits: the buildings of `counts`, by result
    precision: dict[str, float] | None = None  # estimated from a random sample of the review
    layers_sha256: str | None = None  # of buildings.gpkg as it was written
    files: list[str] = []

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            fields = json.loads((folder / RECORD).read_text("utf-8"))
            return cls.model_validate(migrated(fields, FORMAT_VERSION, MIGRATIONS, folder))
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"is not a finished run: its {RECORD} is missing or damaged"
            fix = "Pass a folder that `roofdiff detect` wrote."
            raise RoofdiffError(folder, cause, fix) from error

    @property
    def layer_correction(self) -> Correction | None:
        """The correction from a pixel of the imagery to its place in the footprint layer."""
        stored = self.footprints.correction if self.footprints else None
        return stored.restored() if stored else None

    def describe(self, joins: Joins) -> None:
        """Record where parcels, permits and zones came from. Those that `joins` lacks are kept."""
        if parcels := joins.parcels:
            self.settings.parcels, self.settings.parcel_field = parcels.path, parcels.field
            self.parcel_unit_m = unit_m(parcels.layer.info["crs"])
        if permits := joins.permits:
            self.permits = PermitFacts(location=str(permits.path), format=permits.format)
        if zones := joins.zones:
            self.zones = ZoneFacts(location=zones.path, field=zones.field)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
