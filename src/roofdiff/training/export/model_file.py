"""Exporting a trained network to one ONNX file, in int8 if that loses little F1."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import onnx
from torch import nn

from roofdiff._support.parallel import usable_cores
from roofdiff.buildings.polygonisation import Rules
from roofdiff.inference.description import TASK_KEYS, Description
from roofdiff.inference.model import Model
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.graphs import (
    calibration_samples,
    in_float,
    in_int8,
    pack,
    quiet,
    saved,
)
from roofdiff.training.export.single_image import single_image_networks
from roofdiff.training.improvement import gain
from roofdiff.training.recipe import Recipe
from roofdiff.training.validation import PlaceScore, Validation, pixel_f1

MAX_INT8_COST = 0.003  # in F1


class Candidate(NamedTuple):
    """The network's graph in one precision, with the rules that validate best for it."""

    graph: onnx.ModelProto
    validation: Validation
    rules: Rules
    scores: list[PlaceScore]

    @classmethod
    def of(cls, graph: onnx.ModelProto, validation: Validation, recipe: Recipe) -> Self:
        rules = validation.best_rules(recipe)
        return cls(graph, validation, rules, validation.scores(rules))

    def raw_f1(self, rules: Rules) -> float:
        """Return pixel F1 with no confidence filter, whose borderline cases would add noise."""
        return pixel_f1(self.validation.scores(replace(rules, min_confidence=0)))


@quiet()
def export(
    network: nn.Module,
    description: Description,
    batches: Batches,
    subsets: list[Subset],
    path: Path,
    parent: Model | None,
    int8: bool,
    validated: Validation | None,
) -> tuple[Model, list[PlaceScore]]:
    """Write the model with the rules that validate best, and return it with its scores.

    `validated`, the network's PyTorch validation, is reused as that of the float32 graph.
    """

    def tried(graph: onnx.ModelProto, known: Validation | None = None) -> Candidate:
        run = known or Validation.of(saved(graph, description, path), subsets, usable_cores())
        return Candidate.of(graph, run, batches.recipe)

    samples = list(calibration_samples(batches, description.local))
    graph, error = in_float(network, description, samples, path)
    candidates, cost = {"float32": tried(graph, validated)}, None
    if int8:
        candidates["int8"] = tried(in_int8(graph, samples, path))
        rules = candidates["float32"].rules  # the same for both, or their thresholds would count
        cost = candidates["float32"].raw_f1(rules) - candidates["int8"].raw_f1(rules)
    precision = "int8" if cost is not None and cost <= MAX_INT8_COST else "float32"
    best, scores = candidates[precision], {name: c.scores for name, c in candidates.items()}
    training = description.training | {"export_error": error, "int8_cost": cost}
    if parent:
        scores["before"], training["gain"] = _against_parent(best, parent, subsets)
    facts = {
        "precision": precision,
        "threshold": best.rules.threshold,
        "calibration": best.rules.calibration,
        "min_confidence": best.rules.min_confidence,
        "scores": list(_by_place(subsets, scores)),
        "training": training,
    }
    description = description.model_copy(update=facts)
    for part in single_image_networks(network, description, batches, subsets, parent, path):
        pack(best.graph, TASK_KEYS[part.description.task], part)
    return saved(best.graph, description, path), best.scores


def _against_parent(
    ours: Candidate, parent: Model, subsets: list[Subset]
) -> tuple[list[PlaceScore], object]:
    """Return the parent model's scores on the same pairs, and the gain over them."""
    # Both run without prescreening, which would skip the standing roofs of footprint tiles.
    theirs = Validation.of(replace(parent, prescreen=None), subsets, usable_cores())
    rules = Rules.of(parent.description, square=False)
    both = theirs.by_scene(rules), ours.validation.by_scene(ours.rules)
    return theirs.scores(rules), gain([pair for subset in subsets for pair in subset.val], *both)


def _by_place(
    subsets: list[Subset], scores: dict[str, list[PlaceScore]]
) -> Iterator[dict[str, Any]]:
    for index, subset in enumerate(subset for subset in subsets if subset.val):
        own = {name: places[index] for name, places in scores.items()}
        yield {
            "data": subset.name,
            "split": "val",
            "pairs": len(subset.val),
            "target": "roofs" if subset.footprints else "change",
            "has_change": own["float32"].has_change,
            "f1": {name: score.pixels.f1 for name, score in own.items()},
            "building_f1": {name: score.buildings.f1 for name, score in own.items()},
            "false_buildings": {name: score.buildings.fp for name, score in own.items()},
        }
