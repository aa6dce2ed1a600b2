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
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.inference.model import Model
from roofdiff.runs.glimpses import take_glimpses
from roofdiff.runs.record import (
    GridFacts,
    Input,
    Inputs,
    ModelFacts,
    PairFacts,
    Record,
    Settings,
    StoredCorrection,
)


def describe_pair(
    pair: Pair, dates: tuple[str | None, str | None] | None = None, notes: Sequence[str] = ()
) -> PairFacts:
    layout, grid = pair.layout, pair.layout.output
    earlier, later = dates or (None, None)
    systems = dict.fromkeys(scene.grid.crs for scene in (pair.earlier, pair.later))
    datums = [note for crs in systems for note in datum_notes(crs, grid)]
    return PairFacts(
        inputs=Inputs(before=_input(pair.earlier, earlier), after=_input(pair.later, later)),
        grid=GridFacts(
            crs=crs_name(grid.crs),
            width=grid.width,
            height=grid.height,
            transform=grid.transform[:6],
            pixel_size_m=round(layout.pixel_size, 4),
            model_pixels=layout.working.window[2:],
            model_pixel_size_m=round(layout.pixel_size * grid.width / layout.working.width, 4),
        ),
        registration=pair.offset,
        notes=[*notes, *pair.notes, *datums, *([] if pair.is_one_date else [pair.offset.summary])],
    )


def new_record(
    pair: Pair,
    model: Model,
    settings: Settings,
    dates: tuple[str | None, str | None] | None,
    notes: Sequence[str],
) -> Record:
    """The record of a run that is about to start."""
    return Record(
        **dict(describe_pair(pair, dates, notes)),
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        model=describe_model(model),
        settings=settings,
        versions=versions(),
        correction=StoredCorrection.of(pair.correction),
        glimpses=take_glimpses(pair),
    )


def describe_model(model: Model) -> ModelFacts:
    return ModelFacts(
        name=model.name,
        sha256=model.sha256,
        device=model.device,
        first_look=model.look is not None,
        **model.description.model_dump(include={"network", "precision", "terms"}),
    )


def versions() -> dict[str, str]:
    return {
        "roofdiff": version("roofdiff"),
        "python": platform.python_version(),
        "gdal": rasterio.__gdal_version__,
        "onnxruntime": onnxruntime.__version__,
    }


def _input(scene: Scene, date: str | None) -> Input:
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
