"""Whether real imagery is ever taken for two places or two years, and whether those are caught.

DATA holds the folders of the model card. No model runs.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from affine import Affine
from common import ORIGIN, conclude, read
from forms import save

from roofdiff import RoofdiffError
from roofdiff.datasets.dataset import Dataset
from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.pair import open_pair
from roofdiff.imagery.scene import Scene
from roofdiff.imagery.single import ImageryOptions

SIZES = PixelSizes(0.4, 0.5, 0.65)
PIXEL_SIZES = {"levir": 0.5, "xbd": 0.47, "levir-1m": 1, "xbd-1m": 1, "clcd": 0.8, "france": 0.5}
MOSAICS = "towns/*/*/image", "naip/*/[ABb]*", "joplin/*"


def refused(function: Callable[..., object], *arguments: object) -> bool:
    try:
        function(*arguments)
    except RoofdiffError:
        return True
    return False


def count(scenes: list[list[np.ndarray]], pixel_size: float, folder: Path) -> np.ndarray:
    """How many pairs are refused: as they are, with another place, and in one folder."""
    place, options, totals = (
        ORIGIN @ Affine.scale(pixel_size / 0.5),
        ImageryOptions(),
        np.zeros(3, int),
    )
    (both := folder / "both").mkdir(exist_ok=True)
    for index, (earlier, later) in enumerate(scenes):
        before, after = save(both / "a", earlier, place), save(both / "b", later, place)
        other = save(folder / "other", scenes[index - len(scenes) // 2][1], place)
        totals += [
            refused(open_pair, before, after, SIZES, options, 1),
            refused(open_pair, before, other, SIZES, options, 1),
            refused(Scene.open, both),
        ]
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, targets = parser.parse_args().data, {}
    for name, pixel_size in PIXEL_SIZES.items():
        pairs = Dataset.open(data / name).pairs("val")
        with TemporaryDirectory() as folder:
            scenes = [[read(pair.before), read(pair.after)] for pair in pairs]
            real, places, years = count(scenes, pixel_size, Path(folder))
        print(f"{name}: of {len(pairs)}, {places} other places and {years} double folders refused")
        targets[f"{name}: {real} of {len(pairs)} real pairs refused"] = real == 0
    for folder in sorted(path for pattern in MOSAICS for path in data.glob(pattern)):
        targets[f"{folder.relative_to(data)} is one acquisition"] = not refused(Scene.open, folder)
    conclude(targets)


if __name__ == "__main__":
    main()
