"""Heat maps of the prediction head, as in DFANet's Figure 10."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import cannot_write
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.pair import open_pair
from roofdiff.imagery.single import ImageryOptions
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.inference.model import Model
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
    bands: Sequence[int] | None = None,
    before_bands: Sequence[int] | None = None,
    after_bands: Sequence[int] | None = None,
    aoi: StrPath | None = None,
    overwrite: bool = False,
) -> Path:
    """Plot both images, and a heat map of each model's change probability.

    Args:
        before: The before image: a file, a folder or glob of tiles, or a URL.
        after: The after image, in any of the same forms.
        output: The figure to write: a .png, .jpg, .pdf or .svg.
        model: A model, or several to plot side by side.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the before image only.
        after_bands: Like `bands`, for the after image only.
        aoi: A polygon layer, outside which nothing is analysed.
        overwrite: Whether to replace an existing figure.

    Returns:
        The path of the figure.

    Raises:
        RoofdiffError: If an input is invalid, the area is over 4096 × 4096 pixels, or `output`
            already exists or cannot be written.

    Examples:
        >>> roofdiff.explain("2019.tif", "2024.tif", "heat.png", model=["open", "dfanet/"])
    """
    path = Path(output).expanduser()
    if path.suffix.lower() not in ENDINGS:
        raise RoofdiffError(
            path,
            "is not the name of a figure",
            f"Use one of these extensions: {', '.join(ENDINGS)}.",
        )
    if path.exists() and not overwrite:
        raise RoofdiffError(
            path, "already exists", "Choose another name, or pass `overwrite=True`."
        )
    imagery = ImageryOptions(pixel_size, bands, before_bands, after_bands, aoi)
    names, heat = [model] if isinstance(model, str | os.PathLike) else model, []
    for loaded in (Model.load(name, first_look=False) for name in names):
        pair = open_pair(before, after, loaded.description.pixel_sizes, imagery)
        if max(pair.layout.output.window.area, pair.layout.working.window.area) > MAX_PIXELS:
            cause = f"is larger than the {MAX_PIXELS / 1e6:.0f} megapixels that one figure can show"
            raise RoofdiffError(pair.later.name, cause, "Choose a smaller area with `aoi`.")
        percent = predict(pair, loaded, threads=usable_cores()).change.max(axis=0)
        probability = np.where(percent == NOT_ASSESSED, np.nan, percent / np.float32(100))
        heat.append((loaded.description.network, probability))
    dates = [view.read(view.grid.window).rgb for view in pair.on(pair.layout.output)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        plot_heat_maps(dates, heat, path)
    except OSError as error:
        raise cannot_write(path, error.strerror) from error
    return path
