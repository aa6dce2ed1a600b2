"""The one pipeline behind `detect`, `footprints` and `inspect`: prepare a job, and run it."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from roofdiff._support.parallel import usable_cores
from roofdiff._support.reporting import Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff._support.workspace import Results, Workspace, claim
from roofdiff.api.inputs import Files, temporary_files
from roofdiff.api.results import Result
from roofdiff.buildings.polygonisation import Rules
from roofdiff.errors import NoRoofsError, public, require_range
from roofdiff.footprint_layers.alignment import measure_offset, offset_note
from roofdiff.footprint_layers.cleaning import cleaned
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.imagery.pixels import Image
from roofdiff.imagery.registration import NOT_MEASURED
from roofdiff.imagery.scene import Source
from roofdiff.imagery.single import ImageryOptions
from roofdiff.inference.blocks import Plan
from roofdiff.inference.model import Model
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.outputs.deliver import writing
from roofdiff.parcels.joins import Joins
from roofdiff.runs import names
from roofdiff.runs.baseline import Baseline
from roofdiff.runs.dating import dating_model
from roofdiff.runs.flights import Flight
from roofdiff.runs.job import Job
from roofdiff.runs.predictions import Predictions, predicted
from roofdiff.runs.provenance import new_record
from roofdiff.runs.record import FootprintFacts, Record, Settings, StoredCorrection

R = TypeVar("R", bound=Result)
# Writes a job's files to staging, from its maps and its layer check's. Returns the overview.
Writer = Callable[[Workspace, Job, Predictions, Predictions, Reporter], Image]


@dataclass(frozen=True)
class Options:
    """The settings of a run. `roofdiff.detect` documents each."""

    model: StrPath
    imagery: ImageryOptions
    threshold: float | None = None
    min_area: float = DEFAULT_MIN_AREA
    dates: tuple[str | None, str | None] = None, None
    joins: Joins = field(default_factory=Joins)
    history: Mapping[str, Source] = field(default_factory=dict)
    square: bool = True
    first_look: bool = True
    device: Device = "auto"
    threads: int | None = None
    scheduler: str | None = None
    block_size: int | None = None
    notes: Sequence[str] = ()
    started: float = field(default_factory=time.perf_counter)


@contextmanager
def workspace(
    output: StrPath | None, results: Results, overwrite: bool
) -> Iterator[tuple[Files, Workspace]]:
    """Yield a store for temporary inputs and the locked output folder, temporary if None."""
    with (
        temporary_files() as files,
        claim(output or files.folder / "run", results, overwrite) as space,
    ):
        yield files, space


def prepare(baseline: Baseline, image: Source, options: Options, space: Workspace) -> Job:
    """Open, check and align all inputs. A footprint layer is copied into the workspace."""
    require_range("threads", options.threads, 1, 1024)
    threads, joins = options.threads or usable_cores(), options.joins
    model = Model.load(options.model, options.device, options.first_look, baseline.task)
    rules = Rules.of(model.description, options.threshold, options.min_area, options.square)
    plan = baseline.plan(image, model, options.imagery, options.block_size, threads)
    imagery, aoi = plan.imagery, options.imagery.aoi
    settings = Settings(
        threshold=rules.threshold,
        min_area_m2=rules.min_area,
        pixel_size_m=options.imagery.pixel_size,
        aoi=os.fspath(aoi) if aoi else None,
        square=options.square,
        register=options.imagery.register,
        block_size=plan.block_size,
        threads=threads,
        scheduler=options.scheduler,
    )
    notes = [*options.notes, *model.notes, *joins.checked_on(imagery.layout.output)]
    flights = [
        Flight.open(date, source, imagery, model.description.pixel_sizes, options.imagery)
        for date, source in options.history.items()
    ]
    dater = dating_model(options.model, options.device) if flights else None
    earlier = baseline.origin(imagery, options.dates[0])
    record = new_record(earlier, imagery, options.dates[1], model, settings, notes)
    record.describe(joins)
    footprints, layer_plan = None, None
    if baseline.footprints:
        record.notes += baseline.footprints.checked_on(imagery.layout.output)
        copy = baseline.footprints.copied(space.staging / names.LAYER_COPY)
        baseline, footprints = replace(baseline, footprints=copy), _placed(copy, plan, record)
        plan, layer_plan = baseline.with_footprints(plan, footprints)
    record.timings_s = {"alignment": time.perf_counter() - options.started}
    return Job(baseline, plan, rules, record, joins, footprints, layer_plan, flights, dater)


def run(
    job: Job, space: Workspace, write: Writer, result: type[R], keep: bool, reporter: Reporter
) -> R:
    """Run the model, publish the files and return the result, held in memory unless `keep`."""
    record, started = job.record, time.perf_counter()

    with writing(space), ExitStack() as stack:

        def opened(plan: Plan, rasters: dict[str, str]) -> Predictions:
            return stack.enter_context(predicted(space, plan, rasters, record, reporter))

        maps = opened(job.plan, job.baseline.rasters)
        of_layer = opened(job.layer_plan, names.LAYER_RASTERS) if job.layer_plan else maps
        overview = write(space, job, maps, of_layer, reporter)
    finished = max(started, maps.finished, of_layer.finished)
    timings = record.timings_s | {
        "blocks": finished - started,
        "outputs": time.perf_counter() - finished,
    }
    timings["total"] = sum(timings.values())
    record.timings_s = {stage: round(seconds, 2) for stage, seconds in timings.items()}
    record.files = [*space.staged, space.results.record]
    stored = result.stored(record)
    space.publish(stored)
    layers = space.folder / result.FILE
    return result(
        space.folder if keep else None, stored, layers if keep else layers.read_bytes(), overview
    )


def _placed(layer: FootprintLayer, plan: Plan, record: Record) -> PlacedFootprints:
    """Return the footprints aligned to the after image. Stores the offset in `record`."""
    footprints, notes = cleaned(PlacedFootprints.read(layer, plan.imagery.layout), layer, plan)
    offset, correction, location = NOT_MEASURED, None, public(layer.path)
    if record.settings.register_:
        with suppress(NoRoofsError):
            offset, correction = measure_offset(footprints, plan, location, record.settings.threads)
    record.notes += [*notes, offset_note(offset)]
    record.footprints = FootprintFacts(
        location=location,
        field=layer.field,
        sha256=layer.digest(),
        offset=offset,
        correction=StoredCorrection.of(correction),
    )
    if not record.inputs.has_earlier_image:
        record.registration = offset
    return footprints.aligned(record.layer_correction)
