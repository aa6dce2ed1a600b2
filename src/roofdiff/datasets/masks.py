"""Reading a label as changed and unchanged pixels."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from roofdiff.errors import RoofdiffError
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import Bands, extent
from roofdiff.imagery.pixels import Mask

FIX = "Save it as one band of 0 for unchanged, and 1 or 255 for changed."
JPEG_TINT = 32


def read_mask(path: Path) -> Mask:
    colours, lossy = read_file(path, _colours)
    values = colours[..., 0]
    tint = max(np.abs(colours[..., band] - values.astype(np.float32)).max() for band in (1, 2))
    if tint > JPEG_TINT * lossy:
        found = np.unique(colours.reshape(-1, 3), axis=0)[:8].tolist()
        raise RoofdiffError(path, f"is a mask in colours, among them {found}", FIX)
    top = values.max()
    if not lossy and top <= 1:
        return np.asarray(values > 0.5)
    changed: Mask = values > (255 if top <= 255 else top) / 2
    # Class numbers would all fall below the cut, and read as no change.
    if not lossy and (not changed.any() or np.unique(values[~changed]).tolist() == [0, 1]):
        found = np.unique(values)[:8].tolist()
        raise RoofdiffError(path, f"is not a two-class mask: it holds {found}", FIX)
    return changed


def _colours(dataset: DatasetReader) -> tuple[NDArray[Any], bool]:
    """The mask as RGB, and whether compression has blurred it."""
    bands = Bands.of(dataset, (1, 2, 3) if dataset.count >= 3 else (1,))
    lossy = dataset.driver == "JPEG" or dataset.profile.get("compress") == "jpeg"
    return bands.read(dataset, extent(dataset))[0], lossy
