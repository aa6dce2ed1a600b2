"""The main job: two images in, changed buildings out."""

import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from roofdiff._support.parallel import usable_cores
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff._support.workspace import Workspace, claim
from roofdiff.buildings.tracing import Rules
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.geo.parcels import Parcels
from roofdiff.imagery.pair import ImageryOptions, Pair, open_pair
from roofdiff.inference.blocks import Plan
from roofdiff.inference.model import Model
from roofdiff.inference.preview import joined
from roofdiff.inference.schedule import fill, fingerprint
from roofdiff.inference.store import BlockStore
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.outputs.deliver import deliver
from roofdiff.runs.names import OVERVIEW, RESULTS
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.provenance import new_record
from roofdiff.runs.record import Settings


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
        """The paths of all that the run wrote."""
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
    progress: Progress = False,
    notes: Sequence[str] = (),
) -> Detection:
    """Find the buildings that appeared or disappeared, and write map layers.

    The same call continues an interrupted run.

    Args:
        before: The earlier date: an image, a folder or glob of tiles, or a URL.
        after: The later date, in any of the same forms.
        output: The folder to write into.
        model: A bundled model's name, a `model.onnx`, or the folder that holds one.
        threshold: The probability that counts as change. By default, the model's.
        min_area: Buildings under this many square metres are dropped.
        pixel_size: Metres a pixel, for images with no CRS.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the earlier date alone.
        after_bands: Like `bands`, for the later date alone.
        dates: The two dates, as `datetime.date` or as text such as "2024-06-30".
        aoi: A polygon layer, outside which nothing is assessed.
        parcels: A polygon layer from which each building gets its parcel.
        parcel_field: The field that identifies a parcel. By default, one with a usual name.
        square: Whether outlines get right angles where those fit.
        register: Whether to measure the offset between the dates, and correct it.
        first_look: Whether to skip ground where the model's coarse first look finds nothing.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        threads: How many cores to use. By default, all.
        scheduler: A Dask scheduler's address, or "local", to run the blocks there.
        block_size: Pixels a side of each unit of work. Smaller blocks need less memory.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes events, or a `Reporter`.
        notes: Sentences to add to the record and the report.
    """
    started = time.perf_counter()
    require_range("threads", threads, 1, 1024)
    threads, days, reporter = threads or usable_cores(), _iso_dates(dates), Reporter.of(progress)
    loaded = Model.load(model, device, first_look)
    description = loaded.description
    rules = Rules.of(description, threshold, min_area, square)
    imagery = ImageryOptions(pixel_size, bands, before_bands, after_bands, aoi, register)
    parcel_layer = None if parcels is None else Parcels.open(parcels, parcel_field)
    settings = Settings(
        threshold=rules.threshold,
        min_area_m2=rules.min_area,
        pixel_size_m=pixel_size,
        aoi=None if aoi is None else os.fspath(aoi),
        parcels=parcel_layer.path if parcel_layer else None,
        parcel_field=parcel_layer.field if parcel_layer else None,
        square=square,
        register=register,
        block_size=description.block if block_size is None else block_size,
        threads=threads,
        scheduler=scheduler,
    )
    with claim(output, RESULTS, overwrite) as space:
        pair = open_pair(before, after, description.pixel_sizes, imagery, threads)
        notes = [*notes, *loaded.notes]
        notes += parcel_layer.checked_on(pair.layout.output) if parcel_layer else []
        record, aligned = new_record(pair, loaded, settings, days, notes), time.perf_counter()
        predictions, record.blocks_computed = _predict(space, pair, loaded, settings, reporter)
        record.timings_s = {"alignment": aligned - started, "blocks": time.perf_counter() - aligned}
        reporter.note("Tracing buildings and writing the files")
        deliver(space, predictions, pair, rules, parcel_layer, record)
    return Detection(space.folder, record.as_dict())


def _predict(
    space: Workspace, pair: Pair, model: Model, settings: Settings, reporter: Reporter
) -> tuple[Predictions, int]:
    """Stage the overview, and return the probabilities with the number of blocks computed."""
    run, grid = fingerprint(pair, model, settings.block_size), pair.layout.output
    earlier = Predictions.reusable(space.folder, model.description, run)
    if earlier and (space.folder / OVERVIEW).exists():  # only the rules are new
        shutil.copyfile(space.folder / OVERVIEW, space.staging / OVERVIEW)
        return earlier, 0
    store, plan = BlockStore(space.scratch / run), Plan.of(pair, model, settings.block_size)
    computed = fill(store, plan, model, settings.threads, settings.scheduler, reporter)
    (space.staging / OVERVIEW).write_bytes(joined(store.previews(), grid))
    return Predictions.of_blocks(store, grid, model.description, run), computed


def _iso_dates(dates: tuple[str | date, str | date] | None) -> tuple[str, str] | None:
    if dates is None:
        return None
    try:
        earlier, later = (date.fromisoformat(str(day)) for day in dates)
    except ValueError as error:
        raise RoofdiffError("`dates`", str(error), "Give two dates such as 2024-06-30.") from error
    if earlier > later:
        cause = f"{earlier} is later than {later}"
        raise RoofdiffError("`dates`", cause, "Give the earlier image and its date first.")
    return earlier.isoformat(), later.isoformat()
