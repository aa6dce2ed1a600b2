"""Every building of one date."""

import json
import time
from collections.abc import Sequence

from roofdiff._support.dates import Day, as_iso
from roofdiff._support.parallel import usable_cores
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff._support.workspace import claim
from roofdiff.api.given import Imagery, Polygons, temporary_files
from roofdiff.api.results import Footprints
from roofdiff.buildings.tracing import Rules
from roofdiff.errors import require_range
from roofdiff.imagery.pair import ImageryOptions, open_one_date
from roofdiff.inference.blocks import Plan
from roofdiff.inference.model import Model
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.outputs.footprints import FORMAT_VERSION, RECORD, RESULTS, write_footprints
from roofdiff.runs.names import FOOTPRINTS
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.provenance import describe_model, describe_pair, versions


def footprints(
    image: Imagery,
    output: StrPath | None = None,
    *,
    model: StrPath = "default",
    threshold: float | None = None,
    min_area: float = DEFAULT_MIN_AREA,
    pixel_size: float | None = None,
    bands: Sequence[int] | None = None,
    date: Day | None = None,
    aoi: Polygons | None = None,
    square: bool = True,
    device: Device = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
    overwrite: bool = False,
    progress: Progress = False,
) -> Footprints:
    """Outline every building in one image. The same call continues an interrupted run.

    Args:
        image: Imagery, in any of the forms that `detect` takes.
        output: The folder to write into. Without one, the result is in memory alone.
        model: A bundled model's name, a `model.onnx`, or the folder that holds one.
        threshold: The probability that counts as a roof. By default, 0.5.
        min_area: Buildings under this many square metres are dropped.
        pixel_size: Metres a pixel, for images with no CRS.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        date: The year, month or day of the image, for `first_seen` and `last_seen`.
        aoi: A polygon layer or a geometry, outside which nothing is assessed.
        square: Whether outlines get right angles where those fit.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        threads: How many cores to use. By default, all.
        scheduler: A Dask scheduler's address, or "local", to run the blocks there.
        block_size: Pixels a side of each unit of work. Smaller blocks need less memory.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes events, or a `Reporter`.
    """
    started = time.perf_counter()
    require_range("threads", threads, 1, 1024)
    threads, reporter = threads or usable_cores(), Reporter.of(progress)
    day, loaded = (
        None if date is None else as_iso(date, "date"),
        Model.load(model, device, task="roofs"),
    )
    rules = Rules.of(loaded.description, threshold, min_area, square)
    with (
        temporary_files() as files,
        claim(output or files.folder / "run", RESULTS, overwrite) as space,
    ):
        source = files.imagery(image, "image")
        imagery = ImageryOptions(pixel_size, bands, aoi=files.polygons(aoi, "aoi", source))
        pair = open_one_date(source, loaded.description.pixel_sizes, imagery, threads)
        plan = Plan.of(pair, loaded, block_size)
        roofs, computed = Predictions.of(space, plan, threads, scheduler, reporter)
        reporter.note("Tracing buildings and writing the files")
        totals, overview = write_footprints(space, roofs, pair.layout, rules, day, threads)
        facts = describe_pair(pair, (day, day), loaded.notes).model_dump(mode="json")
        record = {
            "format_version": FORMAT_VERSION,
            "input": facts["inputs"]["after"],
            "grid": facts["grid"],
            "notes": facts["notes"] + totals.pop("notes"),
            "model": describe_model(loaded).model_dump(),
            "settings": {"threshold": rules.threshold, "min_area_m2": min_area, "square": square},
            "versions": versions(),
            "blocks_computed": computed,
            **totals,
            "timings_s": {"total": round(time.perf_counter() - started, 2)},
            "files": [*space.staged, RECORD],
        }
        (space.staging / RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        space.publish()
        path = space.folder / FOOTPRINTS
        if output:
            return Footprints(space.folder, record, path, overview)
        return Footprints(None, record, path.read_bytes(), overview)
