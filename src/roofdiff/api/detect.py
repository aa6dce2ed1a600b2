"""The main job: two images in, or a register and an image; changed buildings out."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from roofdiff._support.dates import Day, in_order
from roofdiff._support.parallel import usable_cores
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff._support.workspace import claim
from roofdiff.api.given import Imagery, Polygons, is_register, temporary_files
from roofdiff.api.results import Detection
from roofdiff.buildings.register_change import register_rules
from roofdiff.buildings.tracing import Rules
from roofdiff.errors import NoRoofsError, RoofdiffError, require_range
from roofdiff.geo.keyed import Parcels, Register
from roofdiff.imagery.pair import ImageryOptions, Pair, open_one_date, open_pair, unrelated
from roofdiff.inference.blocks import Plan
from roofdiff.inference.model import Model
from roofdiff.inference.same_place import share_no_roofs
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.outputs.deliver import deliver
from roofdiff.runs import own_register
from roofdiff.runs.comparison import Compared
from roofdiff.runs.names import LAYERS, RESULTS
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.provenance import new_record
from roofdiff.runs.record import Settings


def detect(
    before: Imagery | Polygons,
    after: Imagery,
    output: StrPath | None = None,
    *,
    model: StrPath = "default",
    threshold: float | None = None,
    min_area: float = DEFAULT_MIN_AREA,
    pixel_size: float | None = None,
    bands: Sequence[int] | None = None,
    before_bands: Sequence[int] | None = None,
    after_bands: Sequence[int] | None = None,
    dates: tuple[Day, Day] | None = None,
    aoi: Polygons | None = None,
    parcels: Polygons | None = None,
    parcel_field: str | None = None,
    footprints: Polygons | None = None,
    footprint_field: str | None = None,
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
        before: The earlier date, in any of the forms of `after`; or a building register.
        after: The later date: an image, a folder or glob of tiles, a URL, a STAC item, a rasterio
            dataset, a NumPy or xarray array, or a list of these.
        output: The folder to write into. Without one, the result is in memory alone.
        model: A bundled model's name, a `model.onnx`, or the folder that holds one.
        threshold: The probability that counts as change. By default, the model's.
        min_area: Buildings under this many square metres are dropped.
        pixel_size: Metres a pixel, for images with no CRS.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the earlier date alone.
        after_bands: Like `bands`, for the later date alone.
        dates: The two dates, each a year, a month or a day: 2019, "2024-06" or a `date`.
        aoi: A polygon layer or a geometry, outside which nothing is assessed.
        parcels: A polygon layer from which each building gets its parcel.
        parcel_field: The field that identifies a parcel. By default, one with a usual name.
        footprints: A building register, to which the changes between two images are tied.
        footprint_field: The field that identifies a registered building. By default, a usual one.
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
    threads, reporter = threads or usable_cores(), Reporter.of(progress)
    days, one_date = None if dates is None else in_order(dates), is_register(before)
    _check_dates(one_date, is_register(after), footprints is not None)
    loaded = Model.load(model, device, first_look, "roofs" if one_date else "change")
    rules = Rules.of(loaded.description, threshold, min_area, square)
    rules, sizes = register_rules(rules) if one_date else rules, loaded.description.pixel_sizes
    with (
        temporary_files() as files,
        claim(output or files.folder / "run", RESULTS, overwrite) as space,
    ):
        later = files.imagery(after, "after")
        area, lots, buildings = (
            files.polygons(given, keyword, later)
            for keyword, given in [
                ("aoi", aoi),
                ("parcels", parcels),
                ("before", before) if one_date else ("footprints", footprints),
            ]
        )
        parcel_layer = Parcels.open(lots, parcel_field) if lots else None
        register_layer = Register.open(buildings, footprint_field) if buildings else None
        imagery = ImageryOptions(pixel_size, bands, before_bands, after_bands, area, register)
        if one_date:
            pair = open_one_date(later, sizes, imagery, threads)
        else:
            pair = open_pair(files.imagery(before, "before"), later, sizes, imagery, threads)
        plan, grid = Plan.of(pair, loaded, block_size), pair.layout.output
        if share_no_roofs(plan):
            raise unrelated(pair)
        settings = Settings(
            threshold=rules.threshold,
            min_area_m2=rules.min_area,
            pixel_size_m=pixel_size,
            aoi=os.fspath(area) if area else None,
            parcels=parcel_layer.path if parcel_layer else None,
            parcel_field=parcel_layer.field if parcel_layer else None,
            square=square,
            register=register,
            block_size=plan.block_size,
            threads=threads,
            scheduler=scheduler,
        )
        notes = [*notes, *loaded.notes, *(parcel_layer.checked_on(grid) if parcel_layer else [])]
        record, placed = new_record(pair, loaded, settings, days, notes), None
        if register_layer:
            roofs = (plan if one_date else _roofs_of(pair, model, device)) if register else None
            placed = own_register.take_in(register_layer, space.staging, grid, roofs, record)
            if one_date:
                own_register.as_earlier_date(register_layer, record)

        aligned = time.perf_counter()
        maps, record.blocks_computed = Predictions.of(space, plan, threads, scheduler, reporter)
        if placed and one_date:
            reporter.note("Comparing the roofs with the register")
            maps = maps.against(placed, pair, space.staging / "compared", threads)
        record.timings_s = {"alignment": aligned - started, "blocks": time.perf_counter() - aligned}
        reporter.note("Tracing buildings and writing the files")
        overview = deliver(space, maps, Compared(pair, placed), rules, parcel_layer, record)
        if output:
            return Detection(space.folder, record.as_dict(), space.folder / LAYERS, overview)
        return Detection(None, record.as_dict(), (space.folder / LAYERS).read_bytes(), overview)


def _check_dates(before_is_register: bool, after_is_register: bool, has_footprints: bool) -> None:
    if after_is_register:
        fix = "Give the register first, and the image after it."
        raise RoofdiffError("`after`", "is a polygon layer, and must be imagery", fix)
    if before_is_register and has_footprints:
        cause = "goes with two images, and the earlier date is a register already"
        raise RoofdiffError("`footprints`", cause, "Omit it.")


def _roofs_of(pair: Pair, model: StrPath, device: Device) -> Plan | None:
    """The plan that finds the earlier date's roofs, if the model can."""
    with suppress(NoRoofsError):
        return Plan.of(pair, Model.load(model, device, task="roofs"))
    return None
