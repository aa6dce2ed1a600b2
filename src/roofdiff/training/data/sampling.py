"""An endless stream of training batches. Each depends on the seed and its step alone."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from roofdiff.geo.grid import PixelBox, Points
from roofdiff.training.data.augmentation import cut, random_view, relight, shifted
from roofdiff.training.data.cache import Decoded
from roofdiff.training.data.corpus import Part
from roofdiff.training.data.hard_examples import Mistakes
from roofdiff.training.data.synthetic_pairs import Crop, from_footprints, gaps, pasted, recoloured
from roofdiff.training.recipe import Recipe


class Pool(NamedTuple):
    """Where one kind of crop comes from."""

    chances: NDArray[np.float64]  # of each item, in proportion
    spots: list[NDArray[np.float64] | None]  # in each item; None for anywhere

    def only(self, items: NDArray[np.bool_]) -> "Pool":
        return self._replace(chances=self.chances * items)


class Place(NamedTuple):
    item: int
    metres: float  # a crop pixel
    centre: Points  # in the item's pixels


class Batch(NamedTuple):
    before: Tensor
    after: Tensor
    label: Tensor
    known: Tensor  # each pixel's weight; 0 where it has no label
    direction: Tensor  # 1 where the label says new, -1 demolished, 0 where it does not say


class Batches(IterableDataset[Batch]):
    def __init__(
        self, parts: list[Part], recipe: Recipe, decoded: Decoded, mistakes: Mistakes | None = None
    ) -> None:
        self.recipe, self.decoded = recipe, decoded
        self.first_step, self.rank = 0, 0
        self.items = [item for part in parts for item in part.train]
        self.of_footprints = np.array([part.footprints for part in parts for _ in part.train])
        self.anywhere = _pool(parts, [(item.area_m2, item.known_spots) for item in self.items])
        # The root keeps a few dense scenes from crowding out the rest.
        self.on_change = _pool(parts, [(item.changed_m2**0.5, item.spots) for item in self.items])
        wrong = [(area**0.5, spots) for area, spots in mistakes or ()]
        self.on_mistakes = _pool(parts, wrong) if any(size for size, _ in wrong) else None
        self.footprints = self.anywhere.only(self.of_footprints)
        self.donors = self.on_change.only(~self.of_footprints)

    @cached_property
    def tiles(self) -> list[tuple[int, PixelBox]]:
        """Every item cut into crops that do not overlap, with its index."""
        metres = self.recipe.crop * self.recipe.pixel_sizes.preferred
        return [
            (index, tile)
            for index, item in enumerate(self.items)
            for tile in item.extent.blocks(round(metres / item.pixel_size))
        ]

    @cached_property
    def steps_per_epoch(self) -> float:
        """An epoch sees as much ground as the training pairs hold."""
        if self.recipe.sampling == "tiles":
            return len(self.tiles) / self.recipe.batch
        crop_m2 = (self.recipe.crop * self.recipe.pixel_sizes.preferred) ** 2
        return sum(item.area_m2 for item in self.items) / crop_m2 / self.recipe.batch

    @property
    def changed_share(self) -> float:
        return sum(i.changed_m2 for i in self.items) / sum(i.area_m2 for i in self.items)

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(self.batch, itertools.count(self.first_step + offset, stride))

    def batch(self, step: int) -> Batch:
        """This process's share of the step's crops."""
        recipe = self.recipe
        rng = np.random.default_rng([recipe.seed, step, self.rank])
        numbers = range(step * recipe.batch + self.rank, (step + 1) * recipe.batch, recipe.devices)
        crops = [self._example(rng, number) for number in numbers]
        before, after, *masks = (torch.from_numpy(np.stack(c)) for c in zip(*crops, strict=True))
        return Batch(before.permute(0, 3, 1, 2), after.permute(0, 3, 1, 2), *masks)

    def _example(self, rng: Generator, number: int) -> tuple[NDArray[np.floating], ...]:
        recipe = self.recipe
        tiled = recipe.sampling == "tiles"
        place = self._next_tile(rng, number) if tiled else self._random_place(rng)
        crop = self._crop(rng, place, recipe.same_image)
        if self.of_footprints[place.item]:
            others = (self._crop(rng, self._place_in(rng, self.footprints)) for _ in range(3))
            crop = from_footprints(rng, crop, min(others, key=lambda other: other.label.sum()))
        elif recipe.paste and rng.random() < recipe.paste:
            crop = pasted(rng, crop, self._crop(rng, self._place_in(rng, self.donors)))
        if recipe.recolour and rng.random() < recipe.recolour:
            crop = crop._replace(after=recoloured(rng, crop.after, crop.label))
        weight = 1 + recipe.gap_weight * gaps(crop.label) if recipe.gap_weight else 1
        return (
            relight(rng, crop.before, recipe.relight, recipe.blur),
            relight(rng, crop.after, recipe.relight, recipe.blur),
            crop.label,
            crop.known * weight,
            crop.direction,
        )

    def _crop(self, rng: Generator, place: Place, same_image: float = 0) -> Crop:
        recipe, size, item = self.recipe, self.recipe.crop, self.items[place.item]
        scene = self.decoded.load(place.item, item)
        shrink = np.divide(scene.masks.shape[1::-1], item.extent[2:])
        step = place.metres / item.pixel_size * shrink[0]
        view = random_view(rng, place.centre * shrink - 0.5, step, size, recipe.turns)

        masks = cut(scene.masks, view, size).transpose(2, 0, 1)
        label, known, new, demolished = np.ascontiguousarray(masks) / np.float32(255)
        unchanged = rng.random() < same_image and not self.of_footprints[place.item]
        earlier = scene.after if unchanged else scene.before
        before = cut(earlier, shifted(rng, view, recipe.shift), size, recipe.interpolation)
        after = cut(scene.after, view, size, recipe.interpolation)
        return Crop(before, after, label * (not unchanged), known, new - demolished)

    def _random_place(self, rng: Generator) -> Place:
        if self.on_mistakes and rng.random() < self.recipe.on_mistakes:
            return self._place_in(rng, self.on_mistakes)
        on_change = rng.random() < self.recipe.on_change
        return self._place_in(rng, self.on_change if on_change else self.anywhere)

    def _place_in(self, rng: Generator, pool: Pool) -> Place:
        index = rng.choice(len(self.items), p=pool.chances / pool.chances.sum())
        item, metres = self.items[index], self._metres(rng)
        extent = np.array(item.extent[2:])
        reach = np.minimum(self.recipe.crop * metres / item.pixel_size, extent) / 2
        centre = rng.random(2) * extent
        if (spots := pool.spots[index]) is not None:
            centre = rng.choice(spots) * extent + rng.uniform(-0.8, 0.8, 2) * reach
        return Place(index, metres, centre.clip(reach, extent - reach))

    def _next_tile(self, rng: Generator, number: int) -> Place:
        """Each epoch visits each tile once, and a zoomed crop stays inside its tile."""
        epoch, position = divmod(number, len(self.tiles))
        order = np.random.default_rng([self.recipe.seed, epoch, 0, 1]).permutation(len(self.tiles))
        (index, tile), metres = self.tiles[order[position]], self._metres(rng)
        low, high = np.reshape(tile, (2, 2))
        slack = (high - low - self.recipe.crop * metres / self.items[index].pixel_size).clip(0)
        return Place(index, metres, (low + high + rng.uniform(-1, 1, 2) * slack) / 2)

    def _metres(self, rng: Generator) -> float:
        sizes = self.recipe.pixel_sizes
        return math.exp(rng.uniform(*np.log([sizes.finest, sizes.coarsest])))


def _pool(parts: list[Part], items: Sequence[tuple[float, NDArray[np.float64] | None]]) -> Pool:
    """An item's chance is its size, scaled so that each weighted folder gets its weight."""
    sizes, spots = zip(*items, strict=True)
    chances = np.array(sizes, np.float64)
    ends = np.cumsum([len(part.train) for part in parts])
    for part, own in zip(parts, np.split(chances, ends[:-1]), strict=True):
        own *= part.folder.weight / (own.sum() or 1) if part.folder.weight else 1
    return Pool(chances, list(spots))
