"""Giving a model a first look, if that costs it almost no recall."""

import base64

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import FIRST_LOOK_KEY, Description
from roofdiff.inference.model import Model
from roofdiff.training.start import joined_terms

MAX_RECALL_COST = 0.001
LEAST_COARSENESS = 1.5  # a finer look would cost about as much as it saves


def load_look(model: StrPath, description: Description) -> Model:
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


def with_look(
    description: Description, look: Model, recall_cost: float
) -> tuple[Description, dict[str, str]]:
    """The description with that cost; and the look as metadata, if it is worth keeping."""
    own, kept = look.description, recall_cost <= MAX_RECALL_COST
    facts = {"kept": kept, "recall_cost": recall_cost, "training": own.training}
    changes: dict[str, object] = {"training": description.training | {"first_look": facts}}
    if kept:
        changes["data"] = tuple(dict.fromkeys(description.data + own.data))
        changes["terms"] = joined_terms(description.terms, own.terms)
    metadata = {FIRST_LOOK_KEY: base64.b64encode(look.graph).decode()} if kept else {}
    return description.model_copy(update=changes), metadata
