"""Five minutes of fine-tuning `open` on one place's footprint layer, scored on other tiles.

DATA holds tiles of one date with masks of their buildings. The first half, by name, is laid out as
one image, with a footprint layer that is 2 m off. The second half is scored.
"""

import argparse
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from affine import Affine
from common import CRS, ORIGIN, conclude, read
from forms import save

import roofdiff
from roofdiff.buildings.outlines import outlines
from roofdiff.datasets.folders import footprints_in
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.inference.maps import NOT_ASSESSED, ROOF
from roofdiff.inference.model import Model
from roofdiff.scoring.counts import PixelCounts, count_pixels
from roofdiff.scoring.scenes import predict


def lay_out(tiles: list[LabelledPair], size: float, folder: Path) -> tuple[Path, Path]:
    side, across = max(tiles[0].extent), math.isqrt(len(tiles) - 1) + 1
    whole = PixelBox(0, 0, side * across, side * math.ceil(len(tiles) / across))
    image, roofs = np.zeros((3, *whole.shape), np.uint8), np.zeros(whole.shape, bool)
    for tile, box in zip(tiles, whole.blocks(side), strict=False):
        image[:, *box.within(whole)] = read(tile.before)
        roofs[box.within(whole)] = tile.read_label().marked
    grid = Grid(*whole[2:], ORIGIN @ Affine.scale(size / 0.5), CRS)
    shapes = shapely.transform(outlines(roofs, whole), lambda xy: xy + np.divide([1.6, -1.2], size))
    write_layer(folder / "footprints.gpkg", "footprints", shapes, {}, grid, append=False)
    return save(folder / "image", image, grid.transform), folder / "footprints.gpkg"


def roof_f1(name: Path | str, tiles: list[LabelledPair], size: float) -> float:
    model, counts = Model.load(name, task="roofs"), PixelCounts()
    for tile in tiles:
        example = tile.open(model.description.pixel_sizes, size, layer=False)
        roofs = predict(example.pair, model).change[0]
        counts += count_pixels((roofs >= ROOF) & (roofs != NOT_ASSESSED), example.label.marked)
    return 100 * counts.f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="footprint tiles that `open` has not seen")
    parser.add_argument("--pixel-size", type=float, default=0.4)
    options = parser.parse_args()
    tiles, size = footprints_in(options.data), options.pixel_size
    taught, scored = tiles[: len(tiles) // 2], tiles[len(tiles) // 2 :]
    with TemporaryDirectory() as folder:
        image, layer = lay_out(taught, size, Path(folder))
        tuned = roofdiff.train(
            [], Path(folder, "model"), image=image, footprints=layer, start_from="open"
        )
        before, after = (roof_f1(model, scored, size) for model in ("open", tuned.model))
    training = tuned.description.training
    print(f"{len(taught)} tiles, {training['steps']} steps. {training['gain']['verdict']}")
    conclude({f"roof F1 {before:.1f} to {after:.1f}, a gain of 8": after >= before + 8})


if __name__ == "__main__":
    main()
