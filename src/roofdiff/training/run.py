"""The stages of a training run, from its sources to its files."""

import hashlib
import json
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from torch import nn

from roofdiff._support.reporting import Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff._support.workspace import Results, claim
from roofdiff.errors import RoofdiffError
from roofdiff.geo.layout import ANY_SIZE, PixelSizes
from roofdiff.inference.description import Description
from roofdiff.inference.model import MODEL_FILE, Model
from roofdiff.inference.model_card import CARD_FILE, CARD_MARK, FRONT_MATTER, model_card
from roofdiff.scoring.figures import plot_training
from roofdiff.training import metrics
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import Listing, Subset, gather
from roofdiff.training.data.hard_examples import find_hard_examples
from roofdiff.training.data.sampling import Batches
from roofdiff.training.data.sources import Sources
from roofdiff.training.distillation import frozen_copy
from roofdiff.training.export.model_file import export
from roofdiff.training.export.prescreen import (
    export_prescreen,
    load_prescreen,
    require_local,
    with_prescreen,
)
from roofdiff.training.export.weights import WEIGHTS_FILE, save_weights
from roofdiff.training.hardware import Hardware
from roofdiff.training.initialisation import (
    describe,
    for_roofs_alone,
    keeps_single_image_networks,
    starting_point,
)
from roofdiff.training.learner import Learner
from roofdiff.training.loop import fit
from roofdiff.training.prescreen import PrescreenLearner, prescreen_recipe
from roofdiff.training.provenance import provenance
from roofdiff.training.pruning import PRUNING_BATCHES, prune
from roofdiff.training.recipe import DESCRIPTIVE, Recipe

RECORD_FILE = "training.json"
RESULTS = Results((WEIGHTS_FILE, MODEL_FILE, metrics.PLOT), RECORD_FILE, mark='"known_failures"')


@dataclass(frozen=True)
class Trained:
    """The path of a trained model, and what its file says about it."""

    model: Path
    description: Description


def run(
    sources: Sources,
    recipe: Recipe,
    output: StrPath,
    overwrite: bool,
    reporter: Reporter,
    start_from: StrPath | None = None,
    first_look: StrPath | None = None,
    device: Device = "auto",
    int8: bool = True,
) -> Trained:
    hardware = Hardware.chosen(device, recipe.devices, reporter)
    results = _results_in(Path(output).expanduser(), reporter)
    with claim(output, results, overwrite) as space:
        start = starting_point(recipe, start_from)
        network, recipe, parent, wider = start.network, start.recipe, start.parent, start.wider
        listings = sources.listings(recipe, start_from)
        recipe = _at_native_size(recipe, listings[0]) if recipe.native_pixels else recipe
        subsets = gather(listings, recipe, reporter)
        kept = keeps_single_image_networks(recipe, parent, subsets)
        recipe = recipe.model_copy(update={"keep_one_date": kept})
        description = describe(network, recipe, subsets, parent)
        if all(subset.footprints for subset in subsets if subset.val):
            description = for_roofs_alone(description, parent)
        prescreen = None if first_look is None else load_prescreen(first_look, description)
        if recipe.look_steps:
            require_local(description)

        checkpoint = space.scratch / f"{_fingerprint(wider or network, recipe, subsets)}.ckpt"
        if not overwrite and set(space.scratch.glob("*.ckpt")) - {checkpoint}:
            cause = "holds an interrupted run with other data or settings"
            fix = "Repeat its command, or pass `overwrite=True` to discard it."
            raise RoofdiffError(output, cause, fix)
        cache, hard = Cache(space.staging / "decoded", description.min_max), None
        if start_from and recipe.on_mistakes:
            hard = find_hard_examples(start_from, subsets, checkpoint.with_suffix(".npz"), reporter)
        earlier = Model.load(start_from) if start_from else None
        batches = Batches(subsets, recipe, cache, hard)
        if wider:
            reporter.note("Pruning")
            prune(wider, network, [batches.batch(n).inputs() for n in range(PRUNING_BATCHES)])
        teacher = frozen_copy(start.trained) if start.trained and recipe.distil else None
        learner = Learner(network, description, subsets, batches, hardware, bool(parent), teacher)
        metrics.reserve(space)
        fit(learner, checkpoint, "Training", reporter, space.folder)
        plot_training(learner.state.losses, learner.state.history, space.staging / metrics.PLOT)
        training = description.training | learner.finish()
        training |= provenance(recipe, subsets, earlier, hardware)
        description = description.model_copy(update={"training": training})

        path = space.staging / MODEL_FILE
        reporter.note("Exporting, quantising and validating the model")
        model, scores = export(
            network, description, batches, subsets, path, earlier, int8, learner.validated
        )
        if recipe.look_steps and not prescreen:
            lessons = Batches(subsets, prescreen_recipe(recipe), cache)
            student = PrescreenLearner(network, lessons, hardware)
            fit(
                student,
                checkpoint.with_suffix(".look"),
                "Training the prescreening model",
                reporter,
            )
            prescreen = export_prescreen(
                student.network, student.describe(description), lessons, path
            )
        if prescreen:
            model = with_prescreen(model, scores, prescreen, subsets, recipe.look_thresholds, path)
        save_weights(network, model.description, space.staging / WEIGHTS_FILE)
        _write_record(model.description, subsets, space.staging / RECORD_FILE)
        (space.staging / CARD_FILE).write_text(FRONT_MATTER + model_card(model), "utf-8")
        space.publish()
    return Trained(space.folder / MODEL_FILE, model.description)


def _results_in(folder: Path, reporter: Reporter) -> Results:
    """Return the files to publish, which include the model card unless the user has a README."""
    card = folder / CARD_FILE
    if card.is_file() and CARD_MARK not in card.read_text("utf-8", errors="replace"):
        reporter.note(
            f"{card} was not written by roofdiff, so it is kept. "
            "`roofdiff models` prints the model card."
        )
        return RESULTS
    return replace(RESULTS, files=(*RESULTS.files, CARD_FILE))


def _write_record(description: Description, subsets: list[Subset], path: Path) -> None:
    held_out = [{"data": s.name, "pairs": s.held_out} for s in subsets if s.held_out]
    record = description.model_dump(mode="json") | {"held_out": held_out}
    path.write_text(json.dumps(record, indent=2) + "\n", "utf-8")


def _at_native_size(recipe: Recipe, listing: Listing) -> Recipe:
    """Return the recipe with its pixel sizes scaled so that the data is not resampled."""
    sizes = recipe.pixel_sizes
    stated = listing.folder.pixel_size or recipe.pixel_size or sizes.preferred
    native = listing.train[0].open(ANY_SIZE, stated, False).pair.layout.pixel_size
    moved = PixelSizes(*(size * native / sizes.preferred for size in astuple(sizes)))
    return recipe.model_copy(update={"pixel_sizes": moved})


def _fingerprint(network: nn.Module, recipe: Recipe, subsets: list[Subset]) -> str:
    """Return a hash of the weights, recipe and data, so a checkpoint resumes only its own run."""
    data = [item.digest for subset in subsets for item in (*subset.train, *subset.val)]
    digest = hashlib.sha256(repr((recipe.model_dump(exclude=DESCRIPTIVE), data)).encode())
    for weight in network.parameters():
        digest.update(weight.detach().numpy().tobytes())
    return digest.hexdigest()[:16]
