"""Models that pool over their input, or want each date stretched."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from support import SIZES, ground, save

from roofdiff import RoofdiffError
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps


@dataclass
class Pooling:
    settings: dict
    seen: list = field(default_factory=list)
    prescreen = None

    @property
    def description(self):
        fixed = {"network": "", "directions": ("changed",), "tile": 64, "margin": 16}
        return Description(**fixed, pixel_sizes=SIZES, local=False, **self.settings)

    def __call__(self, before, after):
        self.seen.append((before.min(), before.max()))
        return Maps(np.full((1, *after.shape[:2]), after.max() / 255, np.float32))


def run(paths, model, block_size):
    pair = Pair.of(*map(Scene.open, paths), SIZES)
    plan, whole = Plan.of(pair, model, block_size), pair.layout.output.window
    result = np.zeros(whole.shape, np.uint8)
    for block in plan.blocks():
        result[block.within(whole)] = predict_block(plan, block).change[0]
    return result


def test_a_pooling_model_sees_the_same_tiles_in_any_block(pair):
    small, large = (run(pair, Pooling({}), size) for size in (64, 192))
    assert np.array_equal(small, large)
    assert len(np.unique(small)) > 2
    with pytest.raises(RoofdiffError, match="multiple of 64"):
        run(pair, Pooling({}), 96)


def test_min_max_is_over_the_scene_and_not_the_tile(tmp_path):
    image = ground().clip(90, 110)
    image[0, 0], image[-1, -1] = 50, 150
    path = save(tmp_path / "dim.tif", image)
    run([path, path], model := Pooling({"min_max": True}), 64)
    assert (model.seen[0], model.seen[7], model.seen[-1]) == ((0, 153), (102, 153), (102, 255))
