"""run.json: what went in, what was done to it, and what came out."""

import platform
import uuid
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnxruntime
import rasterio

from roofdiff.buildings.tracing import BLOCK
from roofdiff.geo.grid import Grid, parsed
from roofdiff.imagery.discovery import is_url
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.inference.model import Model
from roofdiff.outputs.wording import alignment

FORMAT_VERSION = 1


def describe_pair(
    pair: Pair, dates: tuple[str, str] | None = None, notes: Sequence[str] = ()
) -> dict[str, Any]:
    layout, grid = pair.layout, pair.layout.output
    earlier, later = dates or (None, None)
    return {
        "inputs": {"before": _scene(layout.before, earlier), "after": _scene(layout.after, later)},
        "grid": {
            "crs": _crs_name(grid),
            "width": grid.width,
            "height": grid.height,
            "transform": grid.transform[:6],
            "pixel_size_m": round(layout.pixel_size, 4),
            "model_pixels": layout.working.window[2:],
            "model_pixel_size_m": round(layout.pixel_size * grid.width / layout.working.width, 4),
        },
        "registration": asdict(pair.offset),
        "notes": [*notes, *layout.notes, alignment(pair.offset)],
    }


def describe_run(model: Model, settings: dict[str, Any]) -> dict[str, Any]:
    facts = model.description.model_dump(include={"network", "precision", "terms"})
    facts["first_look"] = model.look is not None
    return {
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "model": {"name": model.name, "sha256": model.sha256, "device": model.device, **facts},
        "settings": settings,
        "versions": {
            "roofdiff": version("roofdiff"),
            "python": platform.python_version(),
            "gdal": rasterio.__gdal_version__,
            "onnxruntime": onnxruntime.__version__,
        },
    }


def describe_ground(assessed_m2: float, layout: Layout) -> dict[str, Any]:
    grid_m2 = sum(w.area * layout.pixel_area(w) for w in layout.output.window.blocks(BLOCK))
    areas = {"assessed": assessed_m2, "not_assessed": max(grid_m2 - assessed_m2, 0)}
    return {"areas_m2": {name: round(float(area), 2) for name, area in areas.items()}}


def describe_correction(pair: Pair) -> dict[str, Any]:
    """So that review and training can align the imagery again."""
    moved = pair.correction
    return {"correction": moved and asdict(moved) | {"nodes": moved.nodes.round(3).tolist()}}


def _scene(scene: Scene, date: str | None) -> dict[str, Any]:
    grid, bands = scene.grid, scene.tiles[len(scene.tiles) // 2].bands
    masks = {"nodata": bands.nodata is not None, "alpha": bands.alpha, "mask": bands.has_mask}
    return {
        "source": scene.name,
        "location": scene.name
        if is_url(scene.name)
        else str(Path(scene.name).expanduser().absolute()),
        "date": date,
        "files": len(scene.tiles),
        "crs": _crs_name(grid),
        "pixel_size_m": [round(side, 4) for side in grid.ground_size()] if grid.crs else None,
        "data_type": bands.dtype,
        "rgb_bands": bands.rgb,
        "bands_chosen_by": bands.chosen_by,
        "validity_from": [name for name, used in masks.items() if used],
        "stretch": asdict(scene.stretch) if scene.stretch else None,
    }


def _crs_name(grid: Grid) -> str | None:
    if grid.crs is None:
        return None
    code = parsed(grid.crs).to_authority()
    return ":".join(code) if code else parsed(grid.crs).name
