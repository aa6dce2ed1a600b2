"""Giving a model a first look, if that costs it almost no recall."""

import base64
import os
from dataclasses import replace
from pathlib import Path
from statistics import mean

import onnx

from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import FIRST_LOOK_KEY, Description
from roofdiff.inference.model import Model
from roofdiff.parallel import usable_cores
from roofdiff.training.corpus import Part
from roofdiff.training.start import joined_terms
from roofdiff.training.validation import count

MAX_RECALL_COST = 0.001
LEAST_COARSENESS = 1.5  # a finer look would cost about as much as it saves


def load_look(model: str | os.PathLike[str], description: Description) -> Model:
    """That model, or its own first look if it has one."""
    look = (loaded := Model.load(model)).look or loaded
    if any(not one.local or one.min_max for one in (description, look.description)):
        cause = "works only between networks that see nearby pixels alone, such as roofnet"
        raise RoofdiffError("--first-look", cause, "Omit it.")
    least = LEAST_COARSENESS * description.pixel_sizes.preferred
    if look.description.pixel_sizes.preferred < least:
        fix = f"Give a model that was trained for {least:g} m a pixel or more."
        raise RoofdiffError(model, "is too fine for a first look", fix)
    return look


def attach(look: Model, path: Path, parts: list[Part]) -> Description:
    """Rewrites the model file, and returns its description with the cost that was measured."""
    alone = Model.load(path)
    description, own = alone.description, look.description
    without, with_look = (
        mean(part[0].recall for part in count(m, parts, [description.threshold], usable_cores()))
        for m in (alone, replace(alone, look=look))
    )
    kept = without - with_look <= MAX_RECALL_COST
    facts = {"kept": kept, "recall_cost": without - with_look, "training": own.training}
    description = description.model_copy(
        update={"training": description.training | {"first_look": facts}}
    )
    metadata = {}
    if kept:
        data = tuple(dict.fromkeys(description.data + own.data))
        terms = joined_terms(description.terms, own.terms)
        description = description.model_copy(update={"data": data, "terms": terms})
        metadata = {FIRST_LOOK_KEY: base64.b64encode(look.graph).decode()}
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, description.as_metadata() | metadata)
    onnx.save(graph, path)
    return description
