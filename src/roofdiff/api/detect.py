"""The main job: two images in, changed buildings out."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from roofdiff._support.parallel import usable_cores
from roofdiff._support.progress import say
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import claim
from roofdiff.buildings.tracing import DEFAULT_MIN_AREA, Rules
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.imagery.layout import lay_out
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.inference.model import Device, Model
from roofdiff.inference.preview import joined
from roofdiff.inference.schedule import fill, fingerprint
from roofdiff.inference.store import BlockStore
from roofdiff.outputs.deliver import deliver
from roofdiff.outputs.parcels import Parcels
from roofdiff.outputs.rasters import fingerprint_of, probability_raster
from roofdiff.runs.names import FILES, OVERVIEW, PROBABILITY
from roofdiff.runs.record import describe_correction, describe_pair, describe_run


@dataclass(frozen=True)
class Detection:
    """A finished run."""

    folder: Path
    record: dict[str, Any]  # the contents of run.json

    @property
    def counts(self) -> dict[str, int]:
        """Buildings by kind: new, demolished, changed."""
        return dict(self.record["counts"])

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in self.record["files"]]


def detect(
    before: StrPath,
    after: StrPath,
    output: StrPath,
    *,
    model: StrPath = "default",
    threshold: float | None = None,
    min_area: float = DEFAULT_MIN_AREA,
    pixel_size: float | None = None,
    bands: Sequence[int] | None = None,
    before_bands: Sequence[int] | None = None,
    after_bands: Sequence[int] | None = None,
    dates: tuple[str | date, str | date] | None = None,
    aoi: StrPath | None = None,
    parcels: StrPath | None = None,
    parcel_field: str | None = None,
    square: bool = True,
    register: bool = True,
    first_look: bool = True,
    device: Device = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    notes: Sequence[str] = (),
) -> Detection:
    """Find the buildings that appeared or disappeared, and write map layers into `output`.

    Each date is an image, a folder or glob of tiles, or a URL. The options are those of
    `roofdiff detect`; `notes` are added to the record and the report. The same call continues an
    interrupted run.
    """
    started = time.perf_counter()
    require_range("--threads", threads, 1, 1024)
    threads, days = threads or usable_cores(), _iso_dates(dates)
    loaded = Model.load(model, device, first_look)
    description = loaded.description
    rules = Rules(description.threshold if threshold is None else threshold, min_area, square)
    scenes = Scene.open(before, before_bands or bands), Scene.open(after, after_bands or bands)
    layout = lay_out(*scenes, description.pixel_sizes, pixel_size, aoi)
    lots = None if parcels is None else Parcels.open(parcels, parcel_field, layout.output)
    size = description.block if block_size is None else block_size

    with claim(output, FILES, overwrite) as space:
        pair = Pair.aligned(layout, register, threads)
        run, aligned = fingerprint(pair, loaded, size), time.perf_counter()

        probabilities, computed = space.folder / PROBABILITY, 0
        if fingerprint_of(probabilities) == run and (space.folder / OVERVIEW).exists():
            overview = (space.folder / OVERVIEW).read_bytes()  # only the rules are new
        else:
            store = BlockStore(space.scratch / run)
            computed = fill(store, pair, loaded, size, threads, scheduler, progress)
            grid = pair.layout.output  # registration may have moved the overlap
            probabilities = probability_raster(store, grid, description.directions, run)
            overview = joined(store.previews(), grid)
        (space.staging / OVERVIEW).write_bytes(overview)

        settings = {
            "threshold": rules.threshold,
            "min_area_m2": rules.min_area,
            "pixel_size_m": pixel_size,
            "aoi": aoi and os.fspath(aoi),
            "parcels": lots and lots.path,
            "parcel_field": lots and lots.field,
            "square": square,
            "register": register,
            "block_size": size,
            "threads": threads,
            "scheduler": scheduler,
        }
        record = describe_run(loaded, settings) | describe_pair(pair, days, notes)
        record |= describe_correction(pair) | {"blocks_computed": computed}
        record["timings_s"] = {
            "alignment": aligned - started,
            "blocks": time.perf_counter() - aligned,
        }
        say("Tracing buildings and writing the files", progress)
        record = deliver(space, probabilities, pair, rules, lots, record, threads)
    return Detection(space.folder, record)


def _iso_dates(dates: tuple[str | date, str | date] | None) -> tuple[str, str] | None:
    if dates is None:
        return None
    try:
        earlier, later = (date.fromisoformat(str(day)) for day in dates)
    except ValueError as error:
        raise RoofdiffError("--dates", str(error), "Give two dates such as 2024-06-30.") from error
    if earlier > later:
        cause = f"{earlier} is later than {later}"
        raise RoofdiffError("--dates", cause, "Give the earlier image and its date first.")
    return earlier.isoformat(), later.isoformat()
