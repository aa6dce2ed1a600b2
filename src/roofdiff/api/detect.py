"""`detect`: two images, or a footprint layer and an image, to changed buildings."""

from collections.abc import Mapping, Sequence
from typing import Any

from roofdiff._support.dates import Day, further_dates, in_order
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff.api import pipeline
from roofdiff.api.inputs import ImageInput, Polygons
from roofdiff.api.results import Detection
from roofdiff.imagery.single import ImageryOptions
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.outputs.deliver import deliver
from roofdiff.parcels.joins import Joins
from roofdiff.runs.baseline import EarlierImage
from roofdiff.runs.names import RESULTS


def detect(
    before: ImageInput | Polygons,
    after: ImageInput,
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
    permits: StrPath | None = None,
    permit_field: str | None = None,
    permit_format: Mapping[str, str] | None = None,
    zones: Polygons | None = None,
    zone_field: str | None = None,
    history: Mapping[Any, ImageInput] | None = None,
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
    """Find new and demolished buildings, and write map layers.

    Compares two images, or a footprint layer and one image. If a run is interrupted, repeat the
    call to resume it.

    Args:
        before: The before image, in any of the forms of `after`; or a footprint layer.
        after: The after image: a file, a folder or glob of tiles, a URL, a map service, a STAC
            item, a rasterio dataset, a NumPy or xarray array, or a list of these.
        output: The folder to write into. If None, the result is kept only in memory.
        model: A bundled model's name, a `model.onnx` file, its folder, or its address.
        threshold: The lowest probability that counts as change. By default, the model's.
        min_area: The smallest building to keep, in square metres.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the before image only.
        after_bands: Like `bands`, for the after image only.
        dates: The dates of the two inputs, each a year, month or day: 2019, "2024-06" or a `date`.
        aoi: A polygon layer or a geometry, outside which nothing is analysed.
        parcels: A polygon layer of parcels, to which each building is assigned.
        parcel_field: The field that identifies a parcel. By default, it is guessed from the names.
        permits: A CSV or Excel table of building permits by parcel. It needs `parcels`.
        permit_field: The permit table's column of parcel IDs. By default, it is guessed from the
            names.
        permit_format: How to read an ambiguous table: the `number`, `date`, `type`, `area` or
            `status` column; `unit` m2 or ft2; `order` day-first or month-first; `decimal` point
            or comma.
        zones: A polygon layer of wards or districts, by which the changes are totalled.
        zone_field: The field that names a zone. By default, it is guessed from the names.
        history: Images from other dates, to narrow down when each change happened, such as
            `{2018: "2018.tif"}`. Each can have any of the forms of `after`.
        footprints: A footprint layer, to which the changes between two images are linked.
        footprint_field: The field that identifies a footprint. By default, it is guessed from the
            names.
        square: Whether to regularise outlines, with right angles where they fit.
        register: Whether to co-register the images: measure their offset and correct it.
        first_look: Whether to skip areas where low-resolution prescreening finds nothing.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        threads: How many cores to use. By default, all.
        scheduler: A Dask scheduler's address, or "local", to run the blocks there.
        block_size: The side of each processing block, in pixels. Smaller blocks need less memory.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.
        notes: Sentences to add to the record and the report.

    Returns:
        A `Detection`, with `counts`, `files`, `record` and `buildings` (needs geopandas).

    Raises:
        RoofdiffError: If an input or option is invalid, or `output` already holds results or cannot
            be written.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> result = roofdiff.detect("2019.tif", "2024.tif", "changes/", min_area=20)
        >>> print(result.counts["new"], result.counts["demolished"])
    """
    reporter = Reporter.of(progress)
    given = (None, None) if dates is None else in_order(dates)
    with pipeline.workspace(output, RESULTS, overwrite) as (files, space):
        files = files.fetching(space.folder, aoi, model, reporter)
        later = files.later_image(after, given[1])
        baseline = files.baseline(before, footprints, footprint_field, later, given[0])
        days = files.dates
        area, lots = files.polygons(aoi, "aoi", later), files.polygons(parcels, "parcels", later)
        wards = files.polygons(zones, "zones", later)
        joins = Joins.open(
            lots, parcel_field, permits, permit_field, permit_format, wards, zone_field
        )
        image_days = days if isinstance(baseline, EarlierImage) else days[1:]
        flights = {
            day: files.imagery(image, f"history-{day}", day)
            for day, image in further_dates(history or {}, image_days).items()
        }
        options = pipeline.Options(
            model,
            ImageryOptions(pixel_size, bands, before_bands, after_bands, area, register),
            threshold=threshold,
            min_area=min_area,
            dates=days,
            joins=joins,
            history=flights,
            square=square,
            first_look=first_look,
            device=device,
            threads=threads,
            scheduler=scheduler,
            block_size=block_size,
            notes=[*notes, *files.notes],
        )
        job = pipeline.prepare(baseline, later, options, space)
        return pipeline.run(job, space, deliver, Detection, bool(output), reporter)
