"""Validation scores, which alone choose the checkpoint, threshold and calibration."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, islice
from operator import add
from statistics import mean
from typing import NamedTuple

import numpy as np

from roofdiff._support.parallel import sharing, usable_cores
from roofdiff.buildings.confidence import calibrate
from roofdiff.buildings.polygonisation import Rules
from roofdiff.datasets.examples import Label
from roofdiff.datasets.survey import SurveyedPair
from roofdiff.geo.layout import Layout
from roofdiff.inference.description import Description
from roofdiff.inference.maps import ROOF, Percent, all_new
from roofdiff.inference.model import Predictor
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.scoring.counts import Counts, PixelCounts, count_objects, count_pixels
from roofdiff.scoring.scenes import building_mask, buildings_in, is_real, predict
from roofdiff.training.data.corpus import Subset
from roofdiff.training.recipe import Recipe

FALSE_POSITIVES_PER_KM2 = 100  # this rate halves the score of a data set with no change


class Scene(NamedTuple):
    """A validation pair that a model has run on."""

    percent: Percent
    layout: Layout
    label: Label


@dataclass(frozen=True)
class PlaceScore:
    """The counts on one validation data set, or on one of its scenes."""

    pixels: PixelCounts
    buildings: Counts
    area_km2: float

    def __add__(self, other: "PlaceScore") -> "PlaceScore":
        area = self.area_km2 + other.area_km2
        return PlaceScore(self.pixels + other.pixels, self.buildings + other.buildings, area)

    @property
    def has_change(self) -> bool:
        return self.pixels.tp + self.pixels.fn > 0

    def validation_score(self, by_buildings: bool) -> float:
        """Return F1 or, if nothing changed, a 0-1 score that falls with false positives."""
        if not self.has_change:
            return 1 / (1 + self.buildings.fp / self.area_km2 / FALSE_POSITIVES_PER_KM2)
        return (self.pixels.f1 + self.buildings.f1) / 2 if by_buildings else self.pixels.f1


@dataclass(frozen=True)
class Validation:
    """A model's maps of the validation pairs, by data set, to be scored under any rules."""

    places: list[list[Scene]]
    model: Description
    _counted: dict[str, list[PlaceScore]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, model: Predictor, subsets: list[Subset], threads: int = 1) -> "Validation":
        def run(pair: SurveyedPair, threads: int) -> Scene:
            example = replace(pair, sizes=model.description.pixel_sizes).open(register=True)
            percent = predict(example.pair, model, threads=threads)
            return Scene(percent, example.pair.layout, example.label)

        places = [list(sharing(run, subset.val, threads)) for subset in subsets if subset.val]
        return cls(places, model.description)

    def scores(self, rules: Rules) -> list[PlaceScore]:
        counts = iter(self.by_scene(rules))
        return [reduce(add, islice(counts, len(scenes))) for scenes in self.places]

    def by_scene(self, rules: Rules) -> list[PlaceScore]:
        """Return each scene's counts under these rules. The result is cached."""
        if (key := repr(rules)) not in self._counted:
            counts = sharing(partial(_scored, rules), list(chain(*self.places)), usable_cores())
            self._counted[key] = list(counts)
        return self._counted[key]

    def best_rules(self, recipe: Recipe) -> Rules:
        """Return the best threshold and, if the model outputs roofs, confidence settings."""

        def best(choices: Iterable[Rules]) -> Rules:
            return max(choices, key=lambda rules: validation_score(self.scores(rules), recipe))

        if all(place[0].label.roofs_only for place in self.places):  # they show no change
            return Rules.of(self.model, square=False)
        rules = Rules(recipe.thresholds[0], DEFAULT_MIN_AREA, part_share=recipe.part_share)
        if self.places[0][0].percent.roofs is not None:
            rules = replace(rules, calibration=self._calibration(rules))
            rules = best(replace(rules, min_confidence=least) for least in recipe.min_confidences)
        return best(replace(rules, threshold=threshold) for threshold in recipe.thresholds)

    def _calibration(self, rules: Rules) -> dict[str, float]:
        found = [
            (building, real)
            for place in self.places
            for percent, layout, label in place
            if not label.roofs_only
            for building in buildings_in(percent, layout, rules, usable_cores())
            if (real := is_real(building, label)) is not None
        ]
        return calibrate([building for building, _ in found], [real for _, real in found])


def validation_score(scores: Sequence[PlaceScore], recipe: Recipe) -> float:
    """Return the mean validation score of the data sets, weighted equally whatever their size."""
    return mean(score.validation_score(recipe.choose_by == "buildings") for score in scores)


def pixel_f1(scores: Sequence[PlaceScore]) -> float:
    """Return the mean pixel F1 of the data sets that have change."""
    return mean(score.pixels.f1 for score in scores if score.has_change)


def _scored(rules: Rules, scene: Scene, threads: int) -> PlaceScore:
    percent, layout, label = scene
    if label.roofs_only and percent.roofs is not None:
        percent, rules = all_new(percent.roofs[0]), Rules(ROOF / 100, rules.min_area)
    found = building_mask(percent, layout, rules, threads)
    known, changed = label.known, label.scored
    return PlaceScore(
        count_pixels(found, changed, known),
        count_objects(found & known, changed),
        float(np.count_nonzero(known) * layout.pixel_size**2 / 1e6),
    )
