"""An endless stream of training batches. Each depends on the seed and its step alone."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from roofdiff.training.data import emphasis, synthetic_pairs, weather
from roofdiff.training.data.augmentation import random_view, relight, sharpened, shifted, through
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.crop_places import Place, Places
from roofdiff.training.data.crops import Crop, Shares
from roofdiff.training.data.hard_examples import HardExamples
from roofdiff.training.data.layer_edits import LayerCheck, edited_layer, no_check
from roofdiff.training.data.retouching import reroofed
from roofdiff.training.data.synthetic_houses import build_over
from roofdiff.training.data.white_halls import add_hall
from roofdiff.training.recipe import Recipe

LATER_ROOFS = 0.5  # the weight of a real pair's later roofs: their outlines fit the earlier date


class Batch(NamedTuple):
    """Crops stacked on a first axis. `Crop` explains the fields."""

    images: Tensor  # uint8: crop, date, height, width, RGB
    changed: Tensor
    weight: Tensor
    direction: Tensor
    roofs: Tensor
    roofs_weight: Tensor
    hidden: Tensor
    check: LayerCheck[Tensor] | None = None  # for a network that reads footprint layers

    def dates(self) -> tuple[Tensor, Tensor]:
        return as_dates(self.images)

    def inputs(self) -> tuple[Tensor, ...]:
        """Return the network's arguments: both images, and the footprint layer if it reads one."""
        return (*self.dates(), self.check.layer) if self.check else self.dates()


def as_dates(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the before and the after images of a batch, as a network takes them."""
    before, after = (images[:, date].permute(0, 3, 1, 2) / 255 for date in range(2))
    return before, after


class Batches(IterableDataset[Batch]):
    def __init__(
        self, subsets: list[Subset], recipe: Recipe, cache: Cache, hard: HardExamples | None = None
    ) -> None:
        self.recipe, self.cache = recipe, cache
        self.places = Places(subsets, recipe, hard)
        self.first_step, self.rank = 0, 0
        self._finish = Batches(subsets, recipe.finishing(), cache, hard) if recipe.finish else None

    @cached_property
    def steps_per_epoch(self) -> float:
        """An epoch sees as much ground as the training pairs hold."""
        if self.recipe.sampling == "tiles":
            return len(self.places.tiles) / self.recipe.batch
        crop_m2 = (self.recipe.crop * self.recipe.pixel_sizes.preferred) ** 2
        return sum(pair.area_m2 for pair in self.places.pairs) / crop_m2 / self.recipe.batch

    @property
    def changed_share(self) -> float:
        pairs = self.places.pairs
        changed_m2 = sum(p.changed_m2 for p in pairs) or sum(p.marked_m2 for p in pairs)
        return changed_m2 / sum(pair.area_m2 for pair in pairs)

    def __iter__(self) -> Iterator[Batch]:
        """Yield each step's batch or, in a data loader's worker, that worker's share of them."""
        offset, stride = 0, 1
        if worker := get_worker_info():
            offset, stride = worker.id, worker.num_workers
            cv2.setNumThreads(0)  # no threads; with 1, it would try to stop those lost in the fork
        return map(self.batch, itertools.count(self.first_step + offset, stride))

    def batch(self, step: int) -> Batch:
        """This process's share of the step's crops."""
        recipe = self.recipe
        rng = np.random.default_rng([recipe.seed, step, self.rank])
        numbers = range(step * recipe.batch + self.rank, (step + 1) * recipe.batch, recipe.devices)
        source = self._finish if self._finish and step >= (recipe.finish_step or 0) else self
        places = (source.places.of_crop(rng, number) for number in numbers)
        crops, checks = zip(*(source._example(rng, place) for place in places), strict=True)
        fields = [
            _stacked([getattr(crop, f.name) for crop in crops]) for f in dataclasses.fields(Crop)
        ]
        check = LayerCheck(*map(_stacked, zip(*checks, strict=True))) if all(checks) else None
        return Batch._make([*fields, check])

    def _example(self, rng: Generator, place: Place) -> tuple[Crop, LayerCheck[Shares] | None]:
        recipe, has_roofs = self.recipe, self.places.pairs[place.pair].has_roofs
        if self.places.subsets[place.pair].footprints:
            crop = self._with_invented_changes(rng, self.cut(rng, place))
        else:
            crop = self._from_pair(rng, place)
        # The layer is checked against the later image, and the earlier one is the unedited one.
        if has_roofs and rng.random() < (0.75 if recipe.reads_layer else 0.5):
            crop = crop.swapped()
        if recipe.halls and rng.random() < recipe.halls:
            add_hall(rng, crop)
        if rng.random() < recipe.vehicles:
            synthetic_pairs.park_vehicles(rng, crop)
        check = None
        if recipe.reads_layer:
            check = edited_layer(rng, crop) if has_roofs else no_check(crop.size)
        for date, image in enumerate(crop.images):
            if recipe.sharpen and rng.random() < recipe.sharpen:
                image = sharpened(rng, image)
            image = relight(rng, image, recipe.relight, recipe.blur)
            crop.images[date] = (
                weather.degraded(rng, image) if rng.random() < recipe.weather else image
            )
        if rng.random() < recipe.clouds:
            weather.add_cloud(rng, crop)
            check = check and check._replace(weight=check.weight * (1 - crop.hidden))
        if recipe.gap_weight:
            crop.weight *= 1 + recipe.gap_weight * emphasis.gaps(crop.changed)
            for weight, roofs in zip(crop.roofs_weight, crop.roofs, strict=True):
                weight *= 1 + recipe.gap_weight * emphasis.gaps(roofs)
        if recipe.small_weight > 1:
            crop.weight *= emphasis.small_components(crop.changed, recipe.small_weight)
        return crop, check

    def _with_invented_changes(self, rng: Generator, crop: Crop) -> Crop:
        recipe = self.recipe
        if recipe.restyle and rng.random() < recipe.restyle:
            if rng.random() < 0.6:
                build_over(rng, crop := self._open_ground(rng))
            else:
                crop.images[:] = reroofed(rng, crop.images[0], crop.roofs[0] > 0.5)
        other = self._open_ground(rng)
        synthetic_pairs.from_footprints(rng, crop, other, recipe.shift, recipe.lean)
        return crop

    def _open_ground(self, rng: Generator) -> Crop:
        """Return a crop whose roofs are labelled, and which tends to have few."""
        places = [self.places.among(rng, self.places.with_roofs) for _ in range(2)]
        return self.cut(rng, min(places, key=lambda one: self.places.pairs[one.pair].marked_share))

    def _from_pair(self, rng: Generator, place: Place) -> Crop:
        places, recipe = self.places, self.recipe
        invented = places.pairs[place.pair].has_roofs and rng.random() < recipe.invented
        if invented and not (crop := self.cut(rng, place, aligned=True)).changed.any():
            return self._with_invented_changes(rng, crop)
        crop = self.cut(rng, place, same_image=rng.random() < recipe.same_image)
        if crop.roofs.any():
            if rng.random() < recipe.demolitions:
                synthetic_pairs.demolish(rng, crop)
        elif rng.random() < recipe.additions:
            synthetic_pairs.make_additions(rng, crop, recipe.addition_depth)
        if rng.random() < recipe.paste:
            synthetic_pairs.paste(rng, crop, self.cut(rng, places.among(rng, places.changes)))
        return crop

    def cut(
        self, rng: Generator, place: Place, same_image: bool = False, aligned: bool = False
    ) -> Crop:
        """Return a randomly rotated crop, whose images are slightly offset unless `aligned`."""
        recipe, size = self.recipe, self.recipe.crop
        pair, subset = self.places.pairs[place.pair], self.places.subsets[place.pair]
        decoded = self.cache.load(place.pair, pair)
        shrink = np.divide(decoded.change.shape[1::-1], pair.extent[2:])
        step = place.metres / pair.pixel_size * shrink[0]
        view = random_view(rng, place.centre * shrink - 0.5, step, size, recipe.turns)

        def layers(masks: NDArray[np.uint8], view: NDArray[np.float64]) -> Shares:
            planes = np.ascontiguousarray(through(masks, view, size).transpose(2, 0, 1))
            return planes * np.float32(1 / 255)

        # The date that the outlines fit stays under them, and the other is a little off.
        fitting = 0 if decoded.roofs.size else 1
        shift = 0 if aligned else recipe.shift
        views = [view if date == fitting else shifted(rng, view, shift) for date in range(2)]
        shown = [fitting] if subset.footprints else [fitting] * 2 if same_image else [0, 1]
        images = [
            through(decoded.images[d], v, size, recipe.interpolation)
            for d, v in zip(shown, views, strict=False)
        ]
        changed, weight, new, demolished = layers(decoded.change, view)
        roofs = np.zeros((4, size, size), np.float32)
        if decoded.roofs.size:
            roofs = layers(decoded.roofs, view)
            if not subset.footprints:
                roofs[1::2] = layers(decoded.roofs, views[1])[shown[1] :: 2]
                roofs[3] *= LATER_ROOFS
        if subset.folder.unlabelled_weight < 1:
            marked = np.maximum(changed, roofs[0])
            weight *= marked + subset.folder.unlabelled_weight * (1 - marked)
        real = np.float32(not same_image)
        return Crop(
            np.stack([images[0], images[-1]]),
            changed * real,
            weight,
            (new - demolished) * real,
            roofs[:2],
            roofs[2:],
            np.zeros_like(weight),
        )


def _stacked(arrays: Sequence[NDArray[Any]]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))
