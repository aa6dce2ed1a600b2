"""`train`, from labelled imagery to a model file."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from torch import nn

from roofdiff._support.parallel import usable_cores
from roofdiff._support.progress import say
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import claim
from roofdiff.datasets.dataset import SplitBy
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.layout import ANY_SIZE, PixelSizes
from roofdiff.inference.description import Description
from roofdiff.inference.model import MODEL_FILE, Model
from roofdiff.training.data.cache import Decoded
from roofdiff.training.data.corpus import Listing, Part, gather
from roofdiff.training.data.hard_examples import find_mistakes
from roofdiff.training.data.sampling import Batches
from roofdiff.training.data.sources import Sources
from roofdiff.training.export.onnx_file import export
from roofdiff.training.export.weights import WEIGHTS_FILE, save_weights
from roofdiff.training.first_look import load_look
from roofdiff.training.learner import Learner
from roofdiff.training.loop import fit
from roofdiff.training.recipe import WORDS, Recipe, load_recipe, overrides
from roofdiff.training.start import describe, starting_point
from roofdiff.training.validation import validate

RECORD_FILE = "training.json"


@dataclass(frozen=True)
class Trained:
    model: Path
    description: Description


def train(
    datasets: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    before: StrPath | None = None,
    after: StrPath | None = None,
    labels: StrPath | None = None,
    labelled_area: StrPath | None = None,
    reviewed: StrPath | None = None,
    network: str | None = None,
    options: Mapping[str, Any] | None = None,
    recipe: StrPath | None = None,
    start_from: StrPath | None = None,
    first_look: StrPath | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    pixel_size: float | None = None,
    split_by: SplitBy | None = None,
    ignore: int | None = None,
    devices: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Trained:
    """Train, and leave `model.onnx` in `output`.

    The labels are folders of pairs (`datasets`, which may be empty), a polygon layer over two
    rasters, or a reviewed run. Options that are given override the recipe. The same call continues
    an interrupted run.
    """
    given = overrides(
        steps,
        epochs,
        minutes,
        network=network,
        options=options,
        seed=seed,
        pixel_size=pixel_size,
        split_by=split_by,
        ignore=ignore,
        devices=devices,
    )
    settings = load_recipe(recipe or ("adapt" if start_from else "quick"), given)
    folders = [datasets] if isinstance(datasets, str | os.PathLike) else datasets
    sources = Sources(folders, before, after, labels, labelled_area, reviewed)
    return run(sources, settings, output, overwrite, progress, start_from, first_look)


def run(
    sources: Sources,
    recipe: Recipe,
    output: StrPath,
    overwrite: bool,
    progress: bool,
    start_from: StrPath | None = None,
    first_look: StrPath | None = None,
) -> Trained:
    with claim(output, (WEIGHTS_FILE, RECORD_FILE, MODEL_FILE), overwrite) as space:
        network, recipe, parent = starting_point(recipe, start_from)
        listings = sources.listings(recipe)
        recipe = _at_native_size(recipe, listings[0]) if recipe.native_pixels else recipe
        parts = gather(listings, recipe, progress)
        description = describe(network, recipe, parts, parent.data if parent else ())
        look = None if first_look is None else load_look(first_look, description)

        checkpoint = space.scratch / f"{_fingerprint(network, recipe, parts)}.ckpt"
        if not overwrite and set(space.scratch.glob("*.ckpt")) - {checkpoint}:
            cause = "holds an interrupted run with other data or settings"
            fix = "Repeat its command, or give --overwrite to drop it."
            raise RoofdiffError(output, cause, fix)
        decoded = Decoded(space.staging / "decoded", description.min_max)
        mistakes = None
        if start_from and recipe.on_mistakes:
            mistakes = find_mistakes(start_from, parts, checkpoint.with_suffix(".npz"), progress)
        batches = Batches(parts, recipe, decoded, mistakes)
        learner = Learner(network, description, recipe, parts, batches, tuning=parent is not None)
        fit(learner, checkpoint, progress)

        say("Exporting, quantising and scoring again", progress)
        model = space.staging / MODEL_FILE
        description = export(
            network, learner.finish(), batches, parts, model, _f1(start_from, parts), look
        )
        save_weights(network, description, space.staging / WEIGHTS_FILE)
        held_out = [{"data": part.name, "pairs": part.held_out} for part in parts if part.held_out]
        record = description.model_dump(mode="json") | {"held_out": held_out}
        (space.staging / RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        space.publish()
    return Trained(space.folder / MODEL_FILE, description)


def _at_native_size(recipe: Recipe, listing: Listing) -> Recipe:
    """The recipe's range of pixel sizes, moved so that the data is not resampled."""
    sizes = recipe.pixel_sizes
    stated = listing.folder.pixel_size or recipe.pixel_size or sizes.preferred
    native = listing.train[0].open(ANY_SIZE, stated, False).pair.layout.pixel_size
    moved = PixelSizes(*(size * native / sizes.preferred for size in astuple(sizes)))
    return recipe.model_copy(update={"pixel_sizes": moved})


def _f1(model: StrPath | None, parts: list[Part]) -> list[float] | None:
    if model is None:
        return None
    loaded = Model.load(model)
    return validate(loaded, parts, [loaded.description.threshold], usable_cores())[1]


def _fingerprint(network: nn.Module, recipe: Recipe, parts: list[Part]) -> str:
    """Of all that decides the trained weights, so that a checkpoint continues only its own run."""
    data = [item.digest for part in parts for item in (*part.train, *part.val)]
    digest = hashlib.sha256(repr((recipe.model_dump(exclude=WORDS), data)).encode())
    for weight in network.parameters():
        digest.update(weight.detach().numpy().tobytes())
    return digest.hexdigest()[:16]
