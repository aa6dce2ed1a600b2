"""Filling in a run's record from the imagery and the model that it uses."""

import platform
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import onnxruntime
import rasterio

from roofdiff.geo.datums import datum_notes
from roofdiff.geo.grid import parsed
from roofdiff.imagery.scene import Scene
from roofdiff.imagery.single import Imagery
from roofdiff.inference.model import Model
from roofdiff.runs.image_hashes import hash_images
from roofdiff.runs.record import (
    GridFacts,
    Input,
    Inputs,
    ModelFacts,
    Origin,
    Record,
    Settings,
    StoredCorrection,
)


def new_record(
    earlier: Origin | None,
    imagery: Imagery,
    date: str | None,
    model: Model,
    settings: Settings,
    notes: Sequence[str],
) -> Record:
    """Return the record of a run that is about to start. `date` is that of the later image."""
    layout, grid = imagery.layout, imagery.layout.output
    systems = dict.fromkeys(scene.grid.crs for scene in imagery.scenes)
    datums = [note for crs in systems for note in datum_notes(crs, grid)]
    offset = [imagery.offset.summary] if imagery.scenes[1:] else []
    return Record(
        inputs=Inputs(before=earlier, after=describe_scene(imagery.later, date)),
        grid=GridFacts(
            crs=crs_name(grid.crs),
            width=grid.width,
            height=grid.height,
            transform=grid.transform[:6],
            pixel_size_m=round(layout.pixel_size, 4),
            model_pixels=layout.working.window[2:],
            model_pixel_size_m=round(layout.pixel_size * grid.width / layout.working.width, 4),
        ),
        registration=imagery.offset,
        notes=[*notes, *imagery.notes, *datums, *offset],
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        model=describe_model(model),
        settings=settings,
        versions=versions(),
        correction=StoredCorrection.of(imagery.correction),
        glimpses=hash_images(imagery),
    )


def describe_model(model: Model) -> ModelFacts:
    return ModelFacts(
        name=model.name,
        sha256=model.sha256,
        device=model.device,
        first_look=model.prescreen is not None,
        **model.description.model_dump(include={"network", "precision", "terms"}),
    )


def versions() -> dict[str, str]:
    return {
        "roofdiff": version("roofdiff"),
        "python": platform.python_version(),
        "gdal": rasterio.__gdal_version__,
        "onnxruntime": onnxruntime.__version__,
    }


def describe_scene(scene: Scene, date: str | None) -> Input:
    grid, bands = scene.grid, scene.main.bands
    masks = {"nodata": bands.nodata is not None, "alpha": bands.alpha, "mask": bands.has_mask}
    return Input(
        source=scene.name,
        location=list(scene.sources) if scene.sources[1:] else scene.sources[0],
        date=date,
        files=len(scene.tiles),
        crs=crs_name(grid.crs),
        pixel_size_m=[round(side, 4) for side in grid.ground_size()] if grid.crs else None,
        data_type=bands.dtype,
        rgb_bands=bands.rgb,
        bands_chosen_by=bands.chosen_by,
        validity_from=[name for name, used in masks.items() if used],
        stretch=scene.main.stretch,
    )


def crs_name(crs: str | None) -> str | None:
    if crs is None:
        return None
    code = parsed(crs).to_authority()
    return ":".join(code) if code else parsed(crs).name
