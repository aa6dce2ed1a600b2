"""An endless stream of training batches. Each depends on the seed and its step alone."""

import itertools
import math
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from roofdiff.datasets.examples import Example
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.pixels import Image
from roofdiff.training.augment import cut, random_view, relight, shifted
from roofdiff.training.corpus import Item, Part
from roofdiff.training.recipe import Recipe

CACHE_BYTES = 3 * 2**30  # decoded pairs kept in memory, over all loader processes


class Batch(NamedTuple):
    before: Tensor
    after: Tensor
    label: Tensor
    known: Tensor


class Loaded(NamedTuple):
    before: Image
    after: Image
    label: NDArray[np.uint8]
    known: NDArray[np.uint8]


class Batches(IterableDataset[Batch]):
    def __init__(self, parts: list[Part], recipe: Recipe) -> None:
        self.recipe = recipe
        self.first_step = 0
        self.items = [item for part in parts for item in part.train]
        self.anywhere = _chances(parts, [[item.area_m2 for item in part.train] for part in parts])
        # The root keeps a few dense scenes from crowding out the rest.
        self.on_change = _chances(
            parts, [[i.changed_m2**0.5 for i in part.train] for part in parts]
        )
        self._cache: OrderedDict[int, Loaded] = OrderedDict()
        self._cached_bytes = 0

    @property
    def steps_per_epoch(self) -> float:
        """An epoch sees as much ground as the training pairs hold."""
        crop_m2 = (self.recipe.crop * self.recipe.pixel_sizes.preferred) ** 2
        return sum(item.area_m2 for item in self.items) / crop_m2 / self.recipe.batch

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(self.batch, itertools.count(self.first_step + offset, stride))

    def batch(self, step: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, step])
        crops = [self._crop(rng) for _ in range(self.recipe.batch)]
        before, after, label, known = (
            torch.from_numpy(np.stack(c)) for c in zip(*crops, strict=True)
        )
        return Batch(before.permute(0, 3, 1, 2), after.permute(0, 3, 1, 2), label, known)

    def _crop(self, rng: Generator) -> tuple[NDArray[np.floating], ...]:
        recipe, size = self.recipe, self.recipe.crop
        on_change = rng.random() < recipe.on_change
        index = rng.choice(len(self.items), p=self.on_change if on_change else self.anywhere)
        item, scene = self.items[index], self._load(index)

        extent = np.array(scene.label.shape[::-1])
        metres = math.exp(
            rng.uniform(*np.log([recipe.pixel_sizes.finest, recipe.pixel_sizes.coarsest]))
        )
        step = metres / math.sqrt(item.area_m2 / scene.label.size)
        reach = np.minimum(size * step, extent) / 2
        centre = rng.random(2) * extent
        if on_change:
            centre = rng.choice(item.spots) * extent + rng.uniform(-0.8, 0.8, 2) * reach
        view = random_view(rng, centre.clip(reach, extent - reach) - 0.5, step, size)

        label, known = (cut(mask, view, size) / np.float32(255) for mask in scene[2:])
        unchanged = rng.random() < recipe.same_image
        before = cut(
            scene.after if unchanged else scene.before, shifted(rng, view, recipe.shift), size
        )
        return (
            relight(rng, before, recipe.relight),
            relight(rng, cut(scene.after, view, size), recipe.relight),
            label * (not unchanged),
            known,
        )

    def _load(self, index: int) -> Loaded:
        if index not in self._cache:
            worker = get_worker_info()
            while self._cached_bytes > CACHE_BYTES / (worker.num_workers if worker else 1):
                self._cached_bytes -= sum(a.nbytes for a in self._cache.popitem(last=False)[1])
            self._cache[index] = _read(self.items[index], self.recipe)
            self._cached_bytes += sum(array.nbytes for array in self._cache[index])
        return self._cache[index]


def _read(item: Item, recipe: Recipe) -> Loaded:
    """The pair as `detect` reads it; coarse ones are enlarged only crop by crop."""
    example = Example.open(item.pair, recipe.pixel_sizes, item.pixel_size)
    layout = example.layout
    grid = min(layout.working, layout.output, key=lambda grid: grid.width)
    before, after = (
        without_collars(scene.on(grid).read, grid.window) for scene in (layout.before, layout.after)
    )
    label = cv2.resize(
        example.changed * np.uint8(255), grid.window[2:], interpolation=cv2.INTER_AREA
    )
    known = (before.valid & after.valid) * np.uint8(255)
    return Loaded(before.rgb, after.rgb, np.asarray(label, np.uint8), known)


def _chances(parts: list[Part], sizes: list[list[float]]) -> NDArray[np.float64]:
    """Each item's chance: its size, scaled so that each weighted folder gets its weight."""
    chances = np.concatenate(
        [
            np.multiply(size, part.folder.weight / (sum(size) or 1) if part.folder.weight else 1)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )
    return np.asarray(chances / chances.sum(), np.float64)
