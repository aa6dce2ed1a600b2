"""Identifying a file's red, green and blue bands, and its nodata pixels."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from roofdiff.errors import BandsError, public
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.stretch import blank

COLOURS = ("red", "green", "blue")
BANDS_FIX = "Pass the numbers of the red, green and blue bands, as in `bands=(3, 2, 1)`."
SAMPLE_SIDE_PX = 64  # side of each sampled window
MAX_FILL_VALUE = -9999  # fill values in files without a nodata tag are at or below this


@dataclass(frozen=True)
class Bands:
    rgb: tuple[int, ...]
    chosen_by: str
    dtype: str
    nodata: float | None
    alpha: int | None
    has_mask: bool
    palette: bytes | None
    count: int
    inverted: bool  # the lowest value is white (MINISWHITE)

    @classmethod
    def of(
        cls, dataset: DatasetReader, requested: Sequence[int] | None, stated: str = ""
    ) -> "Bands":
        """`requested` is the user's option. `stated` is from metadata elsewhere, as in "3,2,1"."""
        rgb, chosen_by = _rgb_bands(dataset, requested or [*map(int, re.findall(r"\d+", stated))])
        chosen_by = "band names" if stated and not requested else chosen_by
        roles = dataset.colorinterp
        labels = zip(dataset.indexes, roles, _names(dataset), strict=True)
        alpha = next((n for n, role, name in labels if "alpha" in (role.name, name.lower())), None)
        flags, palette = dataset.mask_flag_enums[rgb[0] - 1], None
        if roles[rgb[0] - 1] == ColorInterp.palette:
            palette = np.array(list(dataset.colormap(rgb[0]).values()), np.uint8).tobytes()
        return cls(
            rgb,
            chosen_by,
            "uint8" if palette else dataset.dtypes[rgb[0] - 1],
            dataset.nodatavals[rgb[0] - 1],
            alpha if alpha and alpha not in rgb and _is_mask(dataset, alpha) else None,
            MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
            palette,
            dataset.count,
            not palette and dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES",
        )

    @property
    def fill_level(self) -> int | None:
        """0 if the nodata value is black, 255 if it is white, otherwise None.

        Shadows and bright roofs clip to those values too, so `read` leaves such pixels valid.
        `roofdiff.imagery.collars` then determines which of them are nodata.
        """
        kind = np.dtype(self.dtype)
        if self.palette or self.inverted or kind.kind != "u" or self.nodata is None:
            return None
        return {0: 0, np.iinfo(kind).max: 255}.get(int(self.nodata))

    def read(
        self, dataset: DatasetReader, window: PixelBox, reduction: int = 1
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return a window's unstretched values (height, width, RGB) and its valid-pixel mask.

        With a `reduction`, the window is in pixels that are that many times as wide as the file's.
        GDAL then picks pixels unless it can decode a JPEG at that size; see `Tile.max_reduction`.
        """
        where = {"window": window.scaled(reduction).ranges, "out_shape": window.shape}
        planes = dataset.read(self.rgb, **where)
        # Both are faster than letting GDAL interleave the bands.
        values = cv2.merge(list(planes)) if planes.dtype == np.uint8 else np.dstack(planes)
        valid = np.ones(window.shape, bool)
        if self.nodata is not None and self.fill_level is None:
            valid &= np.logical_or.reduce([plane != self.nodata for plane in planes])
        if values.dtype.kind != "u":
            valid &= np.logical_or.reduce([plane > MAX_FILL_VALUE for plane in planes])
        if self.alpha:
            valid &= dataset.read(self.alpha, **where) > 0
        if self.has_mask:
            valid &= dataset.read_masks(self.rgb[0], **where) > 0
        if self.palette:
            table = np.frombuffer(self.palette, np.uint8).reshape(-1, 4)
            colours = table.take(planes[0], axis=0, mode="clip")
            return np.ascontiguousarray(colours[..., :3]), valid & (colours[..., 3] > 0)
        if self.inverted:
            values = ~values if values.dtype.kind == "u" else -values
        return values, valid

    def sample(self, dataset: DatasetReader, per_side: int) -> NDArray[Any]:
        """Return (n, 3) pixels from across the file, except nodata, pure black and pure white."""
        parts = (self.read(dataset, window) for window in _sample_windows(dataset, per_side))
        return np.concatenate(
            [values[valid & ~np.any(blank(values), 0)] for values, valid in parts]
        )


def extent(dataset: DatasetReader) -> PixelBox:
    return PixelBox(0, 0, dataset.width, dataset.height)


def _sample_windows(dataset: DatasetReader, per_side: int) -> list[PixelBox]:
    """Return up to `per_side` × `per_side` small windows, spread evenly over the file."""
    rows, columns = (
        np.linspace(0, side, 2 * min(per_side, math.ceil(side / SAMPLE_SIDE_PX)) + 1, dtype=int)[
            1::2
        ].tolist()
        for side in dataset.shape
    )
    whole = extent(dataset)
    return [
        PixelBox(x, y, x, y).grown(SAMPLE_SIDE_PX // 2).clipped(whole)
        for y in rows
        for x in columns
    ]


def _rgb_bands(
    dataset: DatasetReader, requested: Sequence[int] | None
) -> tuple[tuple[int, ...], str]:
    """Return the red, green and blue band numbers, and how they were identified."""
    count, file = dataset.count, public(dataset.name)
    if requested:
        if len(requested) not in (1, 3) or not all(1 <= band <= count for band in requested):
            cause = f"has {count} band(s), and {list(requested)} is not one or three of them"
            raise BandsError(file, cause, BANDS_FIX)
        return tuple(requested) * (3 // len(requested)), "option"
    tags = [role.name for role in dataset.colorinterp]
    if count == 1 or tags[1:] == ["alpha"]:
        return (1, 1, 1), "single band"
    # Band names take priority, because most writers tag any three 8-bit bands as RGB.
    for labels, source in ((_names(dataset), "band names"), (tags, "colour tags")):
        if rgb := rgb_named(labels, file):
            return rgb, source
    if count in (3, 4):
        return (1, 2, 3), "file order"
    cause = f"has {count} bands, and does not say which are red, green and blue"
    raise BandsError(file, cause, BANDS_FIX)


def rgb_named(names: Sequence[str], image: str) -> tuple[int, ...] | None:
    """Return the numbers of the bands that are named red, green and blue, or None."""
    colours = list(map(_colour_named, names))
    if set(COLOURS) <= set(colours):
        return tuple(colours.index(colour) + 1 for colour in COLOURS)
    if "nir" in colours[:3]:
        cause = "is a colour-infrared image with no band named for each of red, green and blue"
        raise BandsError(image, cause, BANDS_FIX)
    return None


def _names(dataset: DatasetReader) -> list[str]:
    """Return each band's description and names. xarray and netCDF store those as `long_name`."""
    listed = re.split(r"\s*,\s*", dataset.tags().get("long_name", ""))
    listed = listed if len(listed) == dataset.count else [""] * dataset.count
    names = []
    for band, description, name in zip(dataset.indexes, dataset.descriptions, listed, strict=True):
        tags = {key.lower(): value for key, value in dataset.tags(band).items()}
        stated = description, *map(tags.get, ("common_name", "long_name", "bandname")), name
        names.append(next(filter(_colour_named, filter(None, stated)), description or ""))
    return names


def _colour_named(description: str) -> str | None:
    words = set(re.findall("[a-z]+", description.lower()))
    if words & {"nir", "infrared", "infra", "ir"}:
        return "nir"
    if words & {"edge", "coastal"}:
        return None
    return next((c for c in COLOURS if c in words or description.lower() == c[0]), None)


def _is_mask(dataset: DatasetReader, band: int) -> bool:
    """Return whether an alpha band is mostly 0 or its maximum. If not, it is near infrared."""
    values = np.concatenate(
        [dataset.read(band, window=w.ranges).ravel() for w in _sample_windows(dataset, 4)]
    )
    on = values[values > 0]
    return not on.size or bool((on == on.max()).mean() > 0.5)
