"""`footprints`: every building in one image."""

from collections.abc import Sequence

from roofdiff._support.dates import Day, as_iso
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff.api import pipeline
from roofdiff.api.inputs import ImageInput, Polygons
from roofdiff.api.results import Footprints
from roofdiff.imagery.single import ImageryOptions
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.outputs.footprints import RESULTS, write_footprints
from roofdiff.runs.baseline import NoBaseline


def footprints(
    image: ImageInput,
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
        model: A bundled model's name, a `model.onnx`, the folder that holds one, or its address.
        threshold: The probability that counts as a roof. By default, 0.5.
        min_area: Buildings under this many square metres are dropped.
        pixel_size: The resolution (GSD) in m/pixel, for images with no CRS.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        date: The year, month or day of the image, for `first_seen` and `last_seen`.
        aoi: A polygon layer or a geometry, outside which nothing is analysed.
        square: Whether to regularise outlines, with right angles where they fit.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        threads: How many cores to use. By default, all.
        scheduler: A Dask scheduler's address, or "local", to run the blocks there.
        block_size: The side of each processing block, in pixels. Smaller blocks need less memory.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes events, or a `Reporter`.

    Returns:
        A `Footprints`, with `counts`, `files`, `record` and `buildings`.

    Raises:
        RoofdiffError: If an input or an option is invalid, or the folder cannot be written.
    """
    day = None if date is None else as_iso(date, "date")
    with pipeline.workspace(output, RESULTS, overwrite) as (files, space):
        files = files.fetching(space.folder, aoi, model, reporter := Reporter.of(progress))
        source = files.imagery(image, "image", day)
        options = pipeline.Options(
            model,
            ImageryOptions(pixel_size, bands, aoi=files.polygons(aoi, "aoi", source)),
            threshold=threshold,
            min_area=min_area,
            dates=(None, files.stated["image"]),
            notes=files.notes,
            square=square,
            device=device,
            threads=threads,
            scheduler=scheduler,
            block_size=block_size,
        )
        job = pipeline.prepare(NoBaseline(), source, options, space)
        return pipeline.run(job, space, write_footprints, Footprints, bool(output), reporter)
