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
    """Extract the footprint of every building in one image.

    If a run is interrupted, repeat the call to resume it.

    Args:
        image: Imagery, in any of the forms that `detect` takes.
        output: The folder to write into. If None, the result is kept only in memory.
        model: A bundled model's name, a `model.onnx` file, its folder, or its address.
        threshold: The lowest probability that counts as a roof. By default, 0.5.
        min_area: The smallest building to keep, in square metres.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        date: The year, month or day of the image, for `first_seen` and `last_seen`.
        aoi: A polygon layer or a geometry, outside which nothing is analysed.
        square: Whether to regularise outlines, with right angles where they fit.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        threads: How many cores to use. By default, all.
        scheduler: A Dask scheduler's address, or "local", to run the blocks there.
        block_size: The side of each processing block, in pixels. Smaller blocks need less memory.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A `Footprints`, with `counts`, `files`, `record` and `buildings` (needs geopandas).

    Raises:
        RoofdiffError: If an input or option is invalid, the model cannot segment buildings, or
            `output` already holds results or cannot be written.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> result = roofdiff.footprints("2024.tif", "footprints/", date=2024)
        >>> print(result.counts["buildings"])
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
