"""Choosing where in the training pairs each crop is cut."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.hard_examples import HardExamples
from roofdiff.training.recipe import Recipe

ENLARGED = (
    0.15  # the share of crops with roofs that are magnified, for roofs as large as warehouses
)


class Place(NamedTuple):
    pair: int
    metres: float  # a crop pixel
    centre: Points  # in the pair's pixels


class Pool(NamedTuple):
    """Where one kind of crop comes from."""

    chances: NDArray[np.float64]  # of each pair, in proportion
    spots: list[NDArray[np.float64] | None]  # in each pair; None for anywhere

    def only(self, pairs: NDArray[np.bool_]) -> "Pool":
        return self._replace(chances=self.chances * pairs)


class Places:
    def __init__(self, subsets: list[Subset], recipe: Recipe, hard: HardExamples | None) -> None:
        self.recipe = recipe
        self.pairs = [pair for subset in subsets for pair in subset.train]
        self.subsets = [subset for subset in subsets for _ in subset.train]  # of each pair
        self.anywhere = _pool(subsets, [(pair.area_m2, pair.known_spots) for pair in self.pairs])
        # The root keeps a few dense scenes from crowding out the rest.
        self.on_buildings = _pool(subsets, [(p.marked_m2**0.5, p.spots) for p in self.pairs])
        wrong = [(area**0.5, spots) for area, spots in hard or ()]
        self.on_mistakes = _pool(subsets, wrong) if any(size for size, _ in wrong) else None
        self.with_roofs = self.anywhere.only(np.array([pair.has_roofs for pair in self.pairs]))
        self.changes = self.on_buildings.only(np.array([p.changed_pixels > 0 for p in self.pairs]))

    @cached_property
    def tiles(self) -> list[tuple[int, PixelBox]]:
        """Every pair cut into crops that do not overlap, with its index."""
        metres = self.recipe.crop * self.recipe.pixel_sizes.preferred
        return [
            (index, tile)
            for index, pair in enumerate(self.pairs)
            for tile in pair.extent.blocks(round(metres / pair.pixel_size))
        ]

    def of_crop(self, rng: Generator, number: int) -> Place:
        """The place of a run's crop with this number."""
        if self.recipe.sampling == "tiles":
            return self._next_tile(rng, number)
        if self.on_mistakes and rng.random() < self.recipe.on_mistakes:
            return self.among(rng, self.on_mistakes)
        on_buildings = rng.random() < self.recipe.on_change
        return self.among(rng, self.on_buildings if on_buildings else self.anywhere)

    def among(self, rng: Generator, pool: Pool) -> Place:
        index = rng.choice(len(self.pairs), p=pool.chances / pool.chances.sum())
        pair, metres = self.pairs[index], self._metres(rng)
        if pair.has_roofs and rng.random() < ENLARGED:
            metres = max(metres * rng.uniform(0.35, 0.8), pair.pixel_size / 2.5)
        extent = np.array(pair.extent[2:])
        reach = np.minimum(self.recipe.crop * metres / pair.pixel_size, extent) / 2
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
        slack = (high - low - self.recipe.crop * metres / self.pairs[index].pixel_size).clip(0)
        return Place(index, metres, (low + high + rng.uniform(-1, 1, 2) * slack) / 2)

    def _metres(self, rng: Generator) -> float:
        sizes = self.recipe.pixel_sizes
        return math.exp(rng.uniform(*np.log([sizes.finest, sizes.coarsest])))


def _pool(subsets: list[Subset], pairs: Sequence[tuple[float, NDArray[np.float64] | None]]) -> Pool:
    """A pair's chance is its size, scaled so that each weighted folder gets its weight."""
    sizes, spots = zip(*pairs, strict=True)
    chances = np.array(sizes, np.float64)
    ends = np.cumsum([len(subset.train) for subset in subsets])
    for subset, own in zip(subsets, np.split(chances, ends[:-1]), strict=True):
        own *= subset.folder.weight / (own.sum() or 1) if subset.folder.weight else 1
    return Pool(chances, list(spots))
