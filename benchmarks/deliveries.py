"""What the form of the input costs in time.

`detect` on one pair in several forms, beside tiled GeoTIFFs; `evaluate` on chips, beside scenes.
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from common import SCENE, arguments, conclude, measure, measure_detect, read, tiled_pair
from forms import FORMS, save

from roofdiff.datasets.dataset import Dataset
from roofdiff.geo.box import PixelBox

SIDE, CHIP = 4096, 256
TIMED = FORMS | {"PNG": lambda stem, bands: save(stem, bands, ending=".png")}
# The most that each may take, as a ratio.
LIMITS = {
    "11-bit": 1.5,
    "top of atmosphere, blue first": 1.7,
    "degrees": 1.7,
    "tiles": 1.7,
    "PNG": 2,
    "JPEG 2000": 3.5,
}
CHIPS_LIMIT = 2.5


def chips(data: Path, folder: Path) -> Path:
    """The test scenes, cut up as most published data sets are."""
    whole = PixelBox(0, 0, SCENE, SCENE)
    for pair, role in product(Dataset.open(data).pairs("test"), ("before", "after", "label")):
        (folder / role).mkdir(parents=True, exist_ok=True)
        image = cv2.imread(getattr(pair, role))
        for box in whole.blocks(CHIP):
            cv2.imwrite(folder / role / f"{pair.piece(box).name}.png", image[box.within(whole)])
    return folder


def main() -> None:
    data, targets = arguments(__doc__).parse_args().data, {}
    with TemporaryDirectory() as scratch:
        pair = tiled_pair(data, SIDE, Path(scratch))
        plain = min(measure_detect(*pair, Path(scratch, f"run{n}")).seconds for n in range(2))
        print(f"Tiled GeoTIFFs: {plain:.1f} s")
        for name, limit in LIMITS.items():
            (folder := Path(scratch, name)).mkdir()
            dates = [TIMED[name](folder / date.stem, read(date)) for date in pair]
            ratio = measure_detect(*dates, folder / "run").seconds / plain
            targets[f"{name}: {ratio:.2f} times as long (at most {limit})"] = ratio <= limit
        cut = chips(data, Path(scratch, "chips"))
        ratio = measure("evaluate", cut).seconds / measure("evaluate", data).seconds
        targets[f"chips: {ratio:.2f} times as long (at most {CHIPS_LIMIT})"] = ratio <= CHIPS_LIMIT
    conclude(targets)


if __name__ == "__main__":
    main()
