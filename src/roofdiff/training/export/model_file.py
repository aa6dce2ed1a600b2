"""A trained network to one ONNX file: in int8 if that costs little, with its rules and scores."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from torch import nn

from roofdiff._support.parallel import usable_cores
from roofdiff.buildings.tracing import Rules
from roofdiff.inference.description import ONE_DATE_KEY, Description
from roofdiff.inference.model import Model
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.deployed import OneDate
from roofdiff.training.export.graphs import Images, in_float, in_int8, pack, quiet, saved
from roofdiff.training.gain import gain
from roofdiff.training.validation import PlaceScore, Validation, pixel_f1

CALIBRATION_BATCHES = 16
MAX_INT8_COST = 0.003  # in F1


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

    `validated` is the network's own validation in PyTorch, which saves one in float32.
    """

    def validate(graph: onnx.ModelProto) -> Validation:
        return Validation.of(saved(graph, description, path), subsets, usable_cores())

    samples = list(calibration_samples(batches, description.local))
    graph, error = in_float(network, description, samples, path)
    graphs, one_date, alone = {"float32": graph}, OneDate(network), None
    with ThreadPoolExecutor(1) as pool:
        if "roofs" in description.outputs:  # an export keeps only one core busy
            scratch = path.with_stem("one-date")
            alone = pool.submit(
                in_float, one_date, one_date.describe(description), samples, scratch
            )
        runs = {"float32": validated or validate(graph)}
        if int8:
            graphs["int8"] = in_int8(graph, samples, path)
            runs["int8"] = validate(graphs["int8"])
    rules, scores, raw_f1 = {}, {}, {}
    for precision, validation in runs.items():
        rules[precision] = validation.best_rules(batches.recipe)
        scores[precision] = validation.scores(rules[precision])
        # With no patch dropped: one that falls either side of a cut says nothing of the arithmetic.
        raw_f1[precision] = pixel_f1(validation.scores(replace(rules[precision], min_confidence=0)))
    cost = raw_f1["float32"] - raw_f1["int8"] if int8 else None
    precision = "int8" if cost is not None and cost <= MAX_INT8_COST else "float32"
    training = description.training | {"export_error": error, "int8_cost": cost}
    if parent:
        validation = Validation.of(parent, subsets, usable_cores())
        scores["before"] = validation.scores(
            own_rules := Rules.of(parent.description, square=False)
        )
        both = validation.by_scene(own_rules), runs[precision].by_scene(rules[precision])
        training["gain"] = gain([pair for subset in subsets for pair in subset.val], *both)
    facts = {
        "precision": precision,
        "threshold": rules[precision].threshold,
        "calibration": rules[precision].calibration,
        "min_confidence": rules[precision].min_confidence,
        "scores": list(_by_place(subsets, scores)),
        "training": training,
    }
    description = description.model_copy(update=facts)
    if alone:
        graph = alone.result()[0]
        graph = in_int8(graph, samples, path) if precision == "int8" else graph
        pack(graphs[precision], ONE_DATE_KEY, saved(graph, one_date.describe(description), path))
    return saved(graphs[precision], description, path), scores[precision]


def calibration_samples(batches: Batches, local: bool) -> Iterator[Images]:
    """Each training batch as one tall image; or single crops, for a network that pools."""
    for step in range(CALIBRATION_BATCHES):
        before, after = batches.batch(step).images.transpose(0, 1).numpy()
        if local:
            yield np.concatenate(before), np.concatenate(after)
        else:
            yield from zip(before[:2], after[:2], strict=True)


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
