"""Reading a mask as changed and unchanged pixels."""

from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from roofdiff.datasets.examples import CHANGED, UNKNOWN, Label
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import Bands, extent

FIX = (
    "Save it as one band of 0 for unchanged, and 1 or 255 for changed; "
    "name a value that marks unlabelled pixels with `ignore`."
)
MAX_JPEG_TINT = 32


def read_mask(path: Path, window: PixelBox | None = None, ignore: int | None = None) -> Label:
    """Read a mask of change, or a window of it. Pixels that hold `ignore` are unknown."""

    def read(file: DatasetReader) -> tuple[np.ndarray, bool]:
        bands = Bands.of(file, (1, 2, 3) if file.count >= 3 else (1,))
        lossy = file.driver == "JPEG" or file.profile.get("compress") == "jpeg"
        return bands.read(file, window or extent(file))[0], lossy

    colours, lossy = read_file(path, read)
    values = colours[..., 0]
    tint = max(np.abs(colours[..., band] - values.astype(np.float32)).max() for band in (1, 2))
    if tint > MAX_JPEG_TINT * lossy:
        found = np.unique(colours.reshape(-1, 3), axis=0)[:8].tolist()
        raise RoofdiffError(path, f"is a colour mask, with colours such as {found}", FIX)
    unknown = np.isnan(values) | (values == ignore if ignore is not None else False)
    values = np.where(unknown, 0, values)
    top = values.max()
    full = 1 if top <= 1 and not lossy else max(int(top), 255)
    changed = values > full / 2
    # A mask of class numbers (0, 1, 2...) would be read as all unchanged, so it is an error.
    cut_cleanly = lossy or full == 1
    if not cut_cleanly and (not changed.any() or values.max(where=~changed, initial=0) == 1):
        found = np.unique(values)[:8].tolist()
        raise RoofdiffError(path, f"is not a two-class mask: it holds {found}", FIX)
    classes = np.where(unknown, np.uint8(UNKNOWN), changed * np.uint8(CHANGED))
    return Label(classes, "JPEG" if lossy else f"0/{full}" if top else "all 0")
