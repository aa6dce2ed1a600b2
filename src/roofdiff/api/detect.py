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
    """Find the buildings that appeared or disappeared, and write map layers.

    The same call continues an interrupted run.

    Args:
        before: The before image, in any of the forms of `after`; or a footprint layer.
        after: The after image: a file, a folder or glob of tiles, a URL, a map service, a STAC
            item, a rasterio dataset, a NumPy or xarray array, or a list of these.
        output: The folder to write into. Without one, the result is in memory alone.
        model: A bundled model's name, a `model.onnx`, the folder that holds one, or its address.
        threshold: The probability that counts as change. By default, the model's.
        min_area: Buildings under this many square metres are dropped.
        pixel_size: The resolution (GSD) in m/pixel, for images with no CRS.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the before image only.
        after_bands: Like `bands`, for the after image only.
        dates: The two dates, each a year, a month or a day: 2019, "2024-06" or a `date`.
        aoi: A polygon layer or a geometry, outside which nothing is analysed.
        parcels: A polygon layer from which each building gets its parcel.
        parcel_field: The field that identifies a parcel. By default, one with a usual name.
        permits: A CSV or Excel table of building permits by parcel. It needs `parcels`.
        permit_field: Its column of parcel numbers. By default, one with a usual name.
        permit_format: How to read an ambiguous table: the `number`, `date`, `type`, `area` or
            `status` column; `unit` m2 or ft2; `order` day-first or month-first; `decimal` point
            or comma.
        zones: A polygon layer of wards or districts, by which the changes are totalled.
        zone_field: The field that names a zone. By default, one with a usual name.
        history: Further images by date, each in any of the forms of `after`, in which to look
            for the changed buildings: `{2018: "2018.tif"}`.
        footprints: A footprint layer, to which the changes between two images are tied.
        footprint_field: The field that identifies a footprint. By default, a usual one.
        square: Whether to regularise outlines, with right angles where they fit.
        register: Whether to co-register the images: measure their offset and correct it.
        first_look: Whether to skip areas where low-resolution prescreening finds nothing.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        threads: How many cores to use. By default, all.
        scheduler: A Dask scheduler's address, or "local", to run the blocks there.
        block_size: The side of each processing block, in pixels. Smaller blocks need less memory.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes events, or a `Reporter`.
        notes: Sentences to add to the record and the report.

    Returns:
        A `Detection`, with `counts`, `files`, `record` and `buildings`.

    Raises:
        RoofdiffError: If an input or an option is invalid, or the folder cannot be written.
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
