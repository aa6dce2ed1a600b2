"""One scene's pixels, saved again in the forms that imagery is delivered in."""

import zipfile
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
    for index, window in enumerate((whole := PixelBox(0, 0, *bands.shape[:0:-1])).blocks(300)):
        place = ORIGIN @ Affine.translation(*window[:2])
        save(stem / str(index), bands[:, *window.within(whole)], place)
    return stem


def drone_project(stem: Path, bands: np.ndarray) -> Path:
    for name in ("odm_dem", "odm_orthophoto"):
        (stem / name).mkdir(parents=True)
    save(stem / "odm_dem" / "dtm", bands[:1] / np.float32(9))
    save(stem / "odm_orthophoto" / "odm_orthophoto", bands)
    return stem


def satellite_order(stem: Path, bands: np.ndarray) -> Path:
    stem.mkdir()
    save(stem / "id-clouds", 0 * bands[:1])
    save(stem / "id-ms", bands[[2, 1, 0, 1], ::4, ::4] * np.uint16(8), ORIGIN @ Affine.scale(4))
    save(stem / "id-pan", bands.sum(axis=0, dtype=np.uint16)[None])
    save(stem / "id-visual", bands)
    return stem


def mixed_depths(stem: Path, bands: np.ndarray) -> Path:
    stem.mkdir()
    west, east = np.split(bands, 2, axis=2)
    save(stem / "west", west * np.uint16(8))
    save(stem / "east", east * np.uint16(256), ORIGIN @ Affine.translation(SCENE // 2, 0))
    return stem


def with_glint(stem: Path, bands: np.ndarray) -> Path:
    glint = np.random.default_rng(0).random((SCENE // 8,) * 2).repeat(8, 0).repeat(8, 1) < 0.005
    return save(stem, np.where(glint, np.uint16(30_000), bands * np.uint16(8)))


def top_of_atmosphere(stem: Path, bands: np.ndarray) -> Path:
    """Floats with haze, in the order blue, green, red, infrared, and with no names."""
    haze = np.array([0.09, 0.06, 0.03, 0.01])[:, None, None]
    transmitted = 1 - 3 * haze
    return save(stem, (bands[[2, 1, 0, 1]] / 800 * transmitted + haze).astype(np.float32))


def with_collar(level: int) -> Form:
    def form(stem: Path, bands: np.ndarray) -> Path:
        padded = np.pad(bands, [(0, 0), (90, 90), (90, 90)], constant_values=level)
        return save(stem, padded, ORIGIN @ Affine.translation(-90, -90))

    return form


def zipped(stem: Path, bands: np.ndarray) -> Path:
    with zipfile.ZipFile(stem.with_suffix(".zip"), "w") as archive:
        archive.write(save(stem, bands), "county/ortho.tif")
    return stem.with_suffix(".zip")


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
    "a drone project": drone_project,
    "a satellite order": satellite_order,
    "11-bit and 16-bit tiles": mixed_depths,
    "glint": with_glint,
    "top of atmosphere, blue first": top_of_atmosphere,
    "brightened, with nodata 255": lambda stem, bands: save(
        stem, (bands * 1.1).clip(0, 255).astype(np.uint8), nodata=255
    ),
    "a collar of 3": with_collar(3),
    "a collar of 128": with_collar(128),
    "a zip": zipped,
    "JPEG 2000": lambda stem, bands: save(stem, bands, ending=".jp2"),
    "south-up": lambda stem, bands: save(
        stem, bands[:, ::-1], ORIGIN @ Affine(1, 0, 0, 0, -1, SCENE)
    ),
}
