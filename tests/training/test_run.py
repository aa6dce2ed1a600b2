import csv
import json
from importlib.metadata import version

import onnx
import pytest
import torch
from safetensors.torch import load_file
from support import NEW, built, ground, save_dataset, save_plain, toy_model

import roofdiff
from roofdiff._support.parallel import usable_cores
from roofdiff.buildings.polygonisation import Rules
from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.model import Model
from roofdiff.training import loop, run
from roofdiff.training.export import model_file
from roofdiff.training.export.deployed import TorchPredictor
from roofdiff.training.export.weights import load_weights
from roofdiff.training.learner import Learner
from roofdiff.training.recipe import load_recipe
from roofdiff.training.validation import Validation

RECIPE = """
pretrained = false
crop = 64
batch = 4
validations = 2
budget = { steps = 60 }
"""


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    (folder / "recipe.toml").write_text(RECIPE)
    data = save_dataset(folder / "data", pairs=1)
    (data / "test" / "A" / "0.png").write_text("training must never open this")
    return data, folder / "recipe.toml"


@pytest.fixture(scope="module")
def trained(setup, tmp_path_factory):
    return roofdiff.train(setup[0], tmp_path_factory.mktemp("model"), recipe=setup[1], device="cpu")


@pytest.fixture
def weights_alone(trained, monkeypatch):
    """Skips the export, which takes most of a short run."""
    monkeypatch.setattr(run, "export", lambda *_: (Model.load(trained.model), []))


def test_it_learns_and_evaluate_confirms_the_recorded_score(setup, trained):
    description = trained.description
    scores = roofdiff.evaluate(
        setup[0], model=trained.model, split="val", square=False, device="cpu"
    )
    assert scores.pixels.f1 == description.scores[0]["f1"][description.precision] > 0.6
    assert description.training["steps"] == 60
    assert description.training["export_error"] < 1e-3


def words_of(path):
    """All of a model file but its weights, in which any few bytes may occur by chance."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.ClearField("raw_data")
    return model.SerializeToString()


def test_it_leaves_a_model_its_weights_and_a_record(trained, setup):
    folder = trained.model.parent
    assert {path.name for path in folder.iterdir()} == {
        "README.md",
        "metrics.csv",
        "metrics.png",
        "model.onnx",
        "model.safetensors",
        "training.json",
    }
    operators = {node.op_type for node in onnx.load(trained.model).graph.node}
    assert ("QuantizeLinear" in operators) == (trained.description.precision == "int8")
    for private in (str(setup[0].parent).encode(), b".py"):
        assert private not in words_of(trained.model) + (folder / "training.json").read_bytes()
    with pytest.raises(roofdiff.RoofdiffError, match="overwrite=True"):
        roofdiff.train(setup[0], folder, recipe=setup[1])


def test_its_card_is_what_models_shows_and_holds_a_recipe_that_loads(trained, setup, tmp_path):
    card = trained.model.with_name("README.md").read_text("utf-8")
    assert card.endswith(roofdiff.models(trained.model)["models"][0]["card"])
    facts = trained.description
    for text in (
        "The terms of its training data (data) apply.",
        f"| {100 * facts.scores[0]['f1'][facts.precision]:.1f} ",
        f"torch {version('torch')}",
        facts.training["data_sha256"],
        "Initial weights: random",
    ):
        assert text in card
    (tmp_path / "r.toml").write_text(card.partition("## Recipe")[2])
    assert (
        load_recipe(tmp_path / "r.toml", {}).model_dump() == load_recipe(setup[1], {}).model_dump()
    )


@pytest.mark.usefixtures("weights_alone")
def test_threads_are_limited_for_the_run_and_a_users_readme_is_kept(setup, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    earlier, seen = (torch.get_num_threads(), usable_cores()), set()

    def watch(_):
        seen.add((torch.get_num_threads(), usable_cores()))

    roofdiff.train(setup[0], tmp_path, recipe=setup[1], steps=1, threads=1, progress=watch)
    assert (seen, (torch.get_num_threads(), usable_cores())) == ({(1, 1)}, earlier)
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.usefixtures("weights_alone")
def test_an_interrupted_run_continues_to_the_same_weights(setup, trained, tmp_path, monkeypatch):
    step, steps = Learner.training_step, []

    def crash_once(learner, batch):
        steps.append(learner.state.steps)
        if len(steps) == 41:
            raise MemoryError
        return step(learner, batch)

    monkeypatch.setattr(Learner, "training_step", crash_once)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 1e9)  # leaves those made at validations
    with pytest.raises(MemoryError):
        roofdiff.train(setup[0], tmp_path, recipe=setup[1], device="cpu")
    with pytest.raises(roofdiff.RoofdiffError, match="other data or settings"):
        roofdiff.train(setup[0], tmp_path, recipe=setup[1], seed=1)
    roofdiff.train(setup[0], tmp_path, recipe=setup[1], device="cpu")
    assert steps[41:] == list(range(30, 60))
    ours, theirs = (load_file(f / "model.safetensors") for f in (tmp_path, trained.model.parent))
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.usefixtures("weights_alone")
def test_keep_blends_the_tuned_weights_with_the_first(setup, trained, tmp_path):
    (recipe := tmp_path / "keep.toml").write_text(RECIPE + "keep = 0.75")
    folders = [trained.model.parent, tmp_path / "free", tmp_path / "kept"]
    for folder, settings in zip(folders[1:], (setup[1], recipe), strict=True):
        roofdiff.train(setup[0], folder, recipe=settings, start_from=trained.model, steps=1)
    first, free, kept = (load_file(f / "model.safetensors")["head.0.weight"] for f in folders)
    assert not torch.equal(first, free)
    assert torch.allclose(4 * (kept - first), free - first, atol=1e-6)


@pytest.mark.usefixtures("weights_alone")
def test_distil_adds_imitation_to_the_loss_at_its_weight(setup, trained, tmp_path):
    losses = []
    for weight in range(3):
        (recipe := tmp_path / "distil.toml").write_text(f"{RECIPE}distil = {weight}")
        folder = tmp_path / str(weight)
        roofdiff.train(setup[0], folder, recipe=recipe, start_from=trained.model, steps=1)
        with (folder / "metrics.csv").open() as file:
            losses.append(float(next(csv.DictReader(file))["loss"]))
    assert losses[2] - losses[1] == pytest.approx(losses[1] - losses[0], abs=1e-3)
    assert losses[1] > losses[0] + 0.1


@pytest.mark.usefixtures("weights_alone")
def test_a_run_of_a_few_steps_validates_only_at_its_end(setup, tmp_path):
    roofdiff.train(setup[0], tmp_path, recipe=setup[1], steps=4)
    with (tmp_path / "metrics.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file) if row["val_f1"]] == ["4"]


def test_a_narrower_network_is_pruned_from_its_start_and_taught_by_it(setup, trained, tmp_path):
    (recipe := tmp_path / "narrow.toml").write_text(RECIPE + "distil = 1\nrate = 1e-4")
    options = load_recipe("default", {}).options | {"reads_layer": False}
    settings = {"recipe": recipe, "start_from": trained.model, "options": options, "steps": 5}
    narrow = roofdiff.train(setup[0], tmp_path / "m", **settings)
    scores = narrow.description.scores[0]["f1"]
    assert scores["float32"] > scores["before"] - 0.1
    # The networks for single images are inherited, so only the one for change shrinks.
    assert (
        onnx.load(narrow.model).graph.ByteSize() < 0.6 * onnx.load(trained.model).graph.ByteSize()
    )


def test_tuning_the_bundled_model_keeps_its_terms_and_its_networks_for_single_images(
    setup, tmp_path
):
    models = {"start_from": "default", "first_look": "default"}
    roofdiff.train(setup[0], tmp_path, recipe=setup[1], minutes=0.02, **models)
    for task in ("roofs", "layer"):
        ours, theirs = (Model.load(model, task=task) for model in (tmp_path, "default"))
        assert ours.graph == theirs.graph
    record = json.loads((tmp_path / "training.json").read_text())
    assert "research and evaluation only" in record["terms"]
    assert record["data"][-1] == "data"
    assert record["training"]["first_look"]["kept"] == bool(Model.load(tmp_path).prescreen)
    assert record["training"]["recipe"]["budget"] == {"minutes": 0.02}


@pytest.mark.parametrize("kept", [True, False])
def test_a_first_look_is_kept_only_if_it_costs_no_recall(setup, trained, tmp_path, kept):
    facts = {"pixel_sizes": PixelSizes(1, 1.5, 2), "blind": not kept, "terms": "Its own."}
    models = {"start_from": trained.model, "first_look": toy_model(tmp_path / "l.onnx", **facts)}
    tuned = roofdiff.train(setup[0], tmp_path / "model", recipe=setup[1], steps=1, **models)
    settings = {"model": tuned.model, "split": "val", "square": False, "device": "cpu"}
    alone, screened = (
        roofdiff.evaluate(setup[0], first_look=used, **settings).pixels.recall
        for used in (False, True)
    )
    assert alone > 0.5
    assert tuned.description.training["first_look"]["recall_cost"] == alone - screened * kept
    assert ("Its own." in tuned.description.terms) == kept
    assert bool(Model.load(tuned.model).prescreen) == kept


def test_roof_labels_count_against_neither_prescreening_nor_the_starting_model(tmp_path):
    save_dataset(tmp_path / "pairs", pairs=1)
    save_plain(tmp_path / "roofs" / "image" / "0.png", built(ground(), NEW))
    save_plain(tmp_path / "roofs" / "label" / "0.png", built(0 * ground()[..., 0], NEW, 255))
    folders = 'folders = [{ path = "pairs" }, { path = "roofs", use = "validation" }]'
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE + folders)
    look = toy_model(tmp_path / "look.onnx", pixel_sizes=PixelSizes(1, 1.5, 2))
    models = {"start_from": "default", "first_look": look}
    tuned = roofdiff.train(tmp_path, tmp_path / "model", recipe=recipe, steps=1, **models)
    assert [score["target"] for score in tuned.description.scores] == ["change", "roofs"]
    assert min(tuned.description.scores[1]["f1"][name] for name in ("float32", "before")) > 0.1
    assert Model.load(tuned.model).prescreen


def test_a_first_look_that_would_save_nothing_is_refused_before_training(setup, toy, tmp_path):
    with pytest.raises(roofdiff.RoofdiffError, match="too fine a resolution"):
        roofdiff.train(setup[0], tmp_path, recipe=setup[1], first_look=toy, steps=10**6)


def test_one_command_distils_a_first_look_from_the_model(setup, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("roofdiff.training.prescreen.PRUNING_BATCHES", 2)
    settings = "look_steps = 12\nrate = 1e-4\nlook_options = { block_widths = [48, 96, 192] }\n"
    (recipe := tmp_path / "look.toml").write_text(
        RECIPE + settings + "options = { reads_layer = true }"
    )
    tuned = roofdiff.train(
        setup[0], tmp_path / "m", recipe=recipe, start_from=trained.model, steps=1
    )
    assert tuned.description.training["first_look"]["training"]["steps"] == 12
    look = Model.load(tuned.model).prescreen.description
    assert (look.outputs, look.precision) == (("change", "hidden"), "int8")
    assert look.options == {"block_widths": [48, 96, 192]}
    assert look.candidate == tuned.description.training["first_look"]["candidate"]
    assert look.pixel_sizes.preferred == pytest.approx(1.333)


@pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
def test_training_on_cuda_is_never_silently_on_the_cpu(setup, tmp_path):
    with pytest.raises(roofdiff.RoofdiffError, match="found no GPU"):
        roofdiff.train(setup[0], tmp_path, recipe=setup[1], device="cuda")


@pytest.mark.parametrize("broken", ["loss", "gradient"])
def test_a_value_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(
    setup, tmp_path, monkeypatch, broken
):
    loss_of = Learner.loss_of

    def failing(self, lesson):
        loss = loss_of(self, lesson)
        if self.state.steps == 3 and broken == "gradient":
            loss.register_hook(lambda gradient: gradient * torch.nan)
        return loss * torch.nan if self.state.steps == 3 and broken == "loss" else loss

    monkeypatch.setattr(Learner, "loss_of", failing)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(roofdiff.RoofdiffError, match="is not finite at step 4"):
        roofdiff.train(setup[0], tmp_path, recipe=setup[1])
    (path,) = tmp_path.glob(".unfinished/*.ckpt")
    saved = torch.load(path, weights_only=True)
    assert saved["state"]["steps"] == 3
    assert all(weight.isfinite().all() for weight in saved["state_dict"].values())


def test_a_network_in_training_takes_the_flipped_views_of_a_second_pass(trained):
    predictor, image = TorchPredictor(*load_weights(trained.model)), ground((32, 32))[::-1, ::-1]
    assert (predictor(image, image).change == predictor(image.copy(), image.copy()).change).all()


def test_int8_and_float32_are_compared_at_one_threshold(setup, trained, tmp_path, monkeypatch):
    """With the same graph for both, int8 costs nothing, whatever threshold each would choose."""
    thresholds = iter([0.5, 0.5, 0.95])  # while training, for float32, and for int8
    monkeypatch.setattr(Validation, "best_rules", lambda *_: Rules(next(thresholds), 10))
    monkeypatch.setattr(model_file, "in_int8", lambda graph, *_: graph)
    tuned = roofdiff.train(setup[0], tmp_path, recipe=setup[1], start_from=trained.model, steps=1)
    assert tuned.description.training["int8_cost"] == pytest.approx(0, abs=1e-3)
