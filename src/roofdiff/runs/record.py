"""run.json: what went in, what was done to it, and what came out."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from roofdiff._support.versions import Migrations, migrated
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.registration import Offset
from roofdiff.imagery.stretch import Stretch
from roofdiff.kinds import Kind
from roofdiff.runs.names import RECORD

FORMAT_VERSION = 1
MIGRATIONS: Migrations = {}


class Input(BaseModel):
    """One date's imagery, and how it was read."""

    source: str  # as the user gave it
    location: str  # where to find it again
    date: str | None
    files: int
    crs: str | None
    pixel_size_m: list[float] | None
    data_type: str
    rgb_bands: tuple[int, ...]
    bands_chosen_by: str
    validity_from: list[str]
    stretch: Stretch | None


class Inputs(BaseModel):
    before: Input
    after: Input

    @property
    def both(self) -> tuple[Input, Input]:
        return self.before, self.after


class GridFacts(BaseModel):
    crs: str | None
    width: int
    height: int
    transform: tuple[float, ...]
    pixel_size_m: float
    model_pixels: tuple[int, int]  # the width and height of the working grid
    model_pixel_size_m: float


class PairFacts(BaseModel):
    """The part of the record that `inspect` shows too."""

    inputs: Inputs
    grid: GridFacts
    registration: Offset
    notes: list[str]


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
    parcels: str | None
    parcel_field: str | None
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


class Glimpse(BaseModel):
    """Hashes of both dates at a pixel of the working grid; see `roofdiff.runs.glimpses`."""

    x: int
    y: int
    before: str
    after: str


class Record(PairFacts):
    format_version: int = FORMAT_VERSION
    id: str
    created: str
    model: ModelFacts
    settings: Settings
    versions: dict[str, str]
    correction: StoredCorrection | None
    glimpses: list[Glimpse] = []
    # The rest is filled in as the run goes on.
    blocks_computed: int = 0
    timings_s: dict[str, float] = {}
    areas_m2: dict[str, float] = {}  # assessed, not_assessed, and each kind of change
    counts: dict[Kind, int] = {}
    statuses: dict[str, int] = {}
    left_out: dict[str, int] = {}  # buildings that are in no count, by status
    layers_sha256: str | None = None  # of buildings.gpkg as it was written
    files: list[str] = []

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            fields = json.loads((folder / RECORD).read_text("utf-8"))
            return cls.model_validate(migrated(fields, FORMAT_VERSION, MIGRATIONS, folder))
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"is not a finished run: its {RECORD} is missing or damaged"
            fix = "Give a folder that `roofdiff detect` wrote."
            raise RoofdiffError(folder, cause, fix) from error

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(self.as_dict(), indent=2) + "\n", "utf-8")

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
