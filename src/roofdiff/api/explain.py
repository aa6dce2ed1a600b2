"""Heat maps of the prediction head, as in DFANet's Figure 10."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import cannot_write
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.layout import lay_out
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.inference.model import Model
from roofdiff.inference.store import NOT_ASSESSED
from roofdiff.scoring.figures import plot_heat_maps
from roofdiff.scoring.scenes import predict

MAX_PIXELS = 4096**2
ENDINGS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def explain(
    before: StrPath,
    after: StrPath,
    output: StrPath,
    *,
    model: StrPath | Sequence[StrPath] = "default",
    pixel_size: float | None = None,
    aoi: StrPath | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw both dates, and beside them each model's probability of change."""
    path = Path(output).expanduser()
    if path.suffix.lower() not in ENDINGS:
        raise RoofdiffError(path, "is not a picture's name", f"End it in {', '.join(ENDINGS)}.")
    if path.exists() and not overwrite:
        raise RoofdiffError(path, "already exists", "Give another name, or --overwrite.")
    scenes, heat = (Scene.open(before), Scene.open(after)), []
    names = [model] if isinstance(model, str | os.PathLike) else model
    for loaded in (Model.load(name, first_look=False) for name in names):
        layout = lay_out(*scenes, loaded.description.pixel_sizes, pixel_size, aoi)
        if max(layout.output.window.area, layout.working.window.area) > MAX_PIXELS:
            cause = f"is past the {MAX_PIXELS / 1e6:.0f} megapixels that one picture can show"
            raise RoofdiffError(scenes[1].name, cause, "Choose a part with --aoi.")
        pair = Pair.aligned(layout, True, usable_cores())
        percent = np.ma.masked_equal(predict(pair, loaded).max(axis=0), NOT_ASSESSED)
        heat.append((loaded.description.network, percent / 100))
    dates = [view.read(view.grid.window).rgb for view in pair.on(pair.layout.output)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        plot_heat_maps(dates, heat, path)
    except OSError as error:
        raise cannot_write(path, error.strerror) from error
    return path
