"""`train`, from folders of pairs to a model file."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import Description
from roofdiff.inference.model import MODEL_FILE
from roofdiff.networks.registry import build
from roofdiff.progress import say
from roofdiff.training.corpus import Part, gather
from roofdiff.training.export import export
from roofdiff.training.learner import Learner
from roofdiff.training.loop import fit
from roofdiff.training.recipe import Recipe, load_recipe
from roofdiff.training.weights import WEIGHTS_FILE, load_weights, save_weights
from roofdiff.workspace import claim

PathLike = str | os.PathLike[str]

RECORD_FILE = "training.json"
WORDS = {"terms", "known_failures"}  # settings that describe a model, and do not shape it


@dataclass(frozen=True)
class Trained:
    model: Path
    description: Description


def train(
    datasets: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    network: str | None = None,
    recipe: PathLike = "quick",
    start_from: PathLike | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Trained:
    """Train on one or more folders of labelled pairs, and leave `model.onnx` in `output`.

    Options that are given override the recipe. The same call continues an interrupted run.
    """
    budget = _given(steps=steps, epochs=epochs, minutes=minutes) or None
    overrides = _given(network=network, seed=seed, pixel_size=pixel_size, budget=budget)
    settings = load_recipe(recipe, overrides)
    folders = [datasets] if isinstance(datasets, str | os.PathLike) else datasets
    with claim(output, (WEIGHTS_FILE, RECORD_FILE, MODEL_FILE), overwrite) as space:
        module, parent = _starting_network(settings, start_from, network)
        if parent:
            settings = _inherited(settings, parent)
        parts = gather(folders, settings, progress)
        description = _describe(module, settings, parts, parent.data if parent else ())
        learner = Learner(module, description, settings, parts, tuning=parent is not None)

        checkpoint = space.scratch / f"{_fingerprint(module, settings, parts)}.ckpt"
        if not overwrite and set(space.scratch.glob("*.ckpt")) - {checkpoint}:
            cause = "holds an interrupted run with other data or settings"
            raise RoofdiffError(
                output, cause, "Repeat its command, or give --overwrite to drop it."
            )
        fit(learner, checkpoint, progress)

        say("Exporting, quantising and scoring again", progress)
        description = export(
            module, learner.finish(), learner.batches, parts, space.staging / MODEL_FILE
        )
        save_weights(module, description, space.staging / WEIGHTS_FILE)
        held_out = [{"data": part.name, "pairs": part.held_out} for part in parts if part.held_out]
        record = description.model_dump(mode="json") | {"held_out": held_out}
        (space.staging / RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        space.publish()
    return Trained(space.folder / MODEL_FILE, description)


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _starting_network(
    recipe: Recipe, start_from: PathLike | None, network: str | None
) -> tuple[nn.Module, Description | None]:
    torch.manual_seed(recipe.seed)
    if start_from is None:
        return build(recipe.network, recipe.pretrained), None
    module, parent = load_weights(start_from)
    if network not in (None, parent.network):
        raise RoofdiffError(
            start_from, f"is a {parent.network}, not a {network}", "Omit --network."
        )
    return module, parent


def _inherited(recipe: Recipe, parent: Description) -> Recipe:
    """Tuned weights keep the terms, and by default the pixel sizes, of their starting point."""
    terms = parent.terms if recipe.terms in parent.terms else f"{parent.terms} {recipe.terms}"
    sizes = recipe.pixel_sizes if "pixel_sizes" in recipe.model_fields_set else parent.pixel_sizes
    return recipe.model_copy(
        update={"network": parent.network, "terms": terms, "pixel_sizes": sizes}
    )


def _describe(
    network: nn.Module, recipe: Recipe, parts: list[Part], earlier_data: Sequence[str]
) -> Description:
    with torch.no_grad():
        bands = network.eval()(*torch.zeros(2, 1, 3, 64, 64)).shape[1]
    network.train()
    return Description(
        network=recipe.network,
        directions=("new", "demolished") if bands == 2 else ("changed",),
        pixel_sizes=recipe.pixel_sizes,
        data=(*earlier_data, *(part.folder.credit or part.name for part in parts)),
        terms=recipe.terms,
        known_failures=recipe.known_failures,
        training={"recipe": recipe.model_dump(mode="json", exclude=WORDS, exclude_none=True)},
    )


def _fingerprint(network: nn.Module, recipe: Recipe, parts: list[Part]) -> str:
    """Of all that decides the trained weights, so that a checkpoint continues only its own run."""
    pairs = [item.pair for part in parts for item in (*part.train, *part.val)]
    sizes = [(p.name, *(f.stat().st_size for f in (p.before, p.after, p.label))) for p in pairs]
    digest = hashlib.sha256(repr((recipe.model_dump(exclude=WORDS), sizes)).encode())
    for weight in network.parameters():
        digest.update(weight.detach().numpy().tobytes())
    return digest.hexdigest()[:16]
