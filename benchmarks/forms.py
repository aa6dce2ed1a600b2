"""One scene's pixels, saved again in the forms that imagery is delivered in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from common import CRS, ORIGIN, SCENE
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from roofdiff.geo.box import PixelBox

Form = Callable[[Path, np.ndarray], Path]


def save(
    stem: Path,
    bands: np.ndarray,
    transform: Affine = ORIGIN,
    crs: str = CRS,
    names: tuple[str, ...] = (),
    ending: str = ".tif",
    **options: Any,
) -> Path:
    path = stem.with_suffix(ending)
    with rasterio.open(
        path, "w", None, *bands.shape[::-1], crs, transform, bands.dtype, **options
    ) as file:
        file.write(bands)
        if names:
            file.descriptions = names
    return path


def warped(crs: str, **grid: Any) -> Form:
    def form(stem: Path, bands: np.ndarray) -> Path:
        with (
            rasterio.open(save(stem.with_name("unwarped"), bands)) as source,
            WarpedVRT(source, crs=crs, resampling=Resampling.cubic, tolerance=1e-6, **grid) as view,
        ):
            return save(stem, view.read(), view.transform, crs)  # with an untagged black collar

    return form


def infrared_as_alpha(stem: Path, bands: np.ndarray) -> Path:
    infrared = (2 * bands[1].astype(int) - bands[0] - 40).clip(0, 255).astype(np.uint8)
    return save(stem, np.concatenate([bands, infrared[None]]), photometric="rgb", alpha="yes")


def tiles(stem: Path, bands: np.ndarray) -> Path:
    stem.mkdir()
    for index, window in enumerate((whole := PixelBox(0, 0, SCENE, SCENE)).blocks(300)):
        place = ORIGIN @ Affine.translation(*window[:2])
        save(stem / str(index), bands[:, *window.within(whole)], place)
    return stem


FORMS: dict[str, Form] = {
    "degrees": warped("EPSG:4326"),
    "US survey feet": warped("EPSG:2277"),
    "Web Mercator": warped("EPSG:3857"),
    "12.5 cm": warped(
        CRS, transform=ORIGIN @ Affine.scale(0.25), width=4 * SCENE, height=4 * SCENE
    ),
    "11-bit": lambda stem, bands: save(stem, bands.astype(np.uint16) * 8),
    "float": lambda stem, bands: save(stem, bands / np.float32(255)),
    "BGR": lambda stem, bands: save(stem, bands[::-1], names=("blue", "green", "red")),
    "infrared as alpha": infrared_as_alpha,
    "tiles": tiles,
    "JPEG 2000": lambda stem, bands: save(stem, bands, ending=".jp2"),
    "south-up": lambda stem, bands: save(
        stem, bands[:, ::-1], ORIGIN @ Affine(1, 0, 0, 0, -1, SCENE)
    ),
}
