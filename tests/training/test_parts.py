"""Recipes, sampling and the loss."""

import numpy as np
import pytest
import torch
from support import classes, dates, ground, save_dataset, save_plain

from roofdiff import Reporter, RoofdiffError
from roofdiff.geo.layout import PixelSizes
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import gather, list_folders
from roofdiff.training.data.sampling import Batch, Batches
from roofdiff.training.initialisation import keeps_single_image_networks, starting_point
from roofdiff.training.loss import Loss
from roofdiff.training.optimiser import optimiser_for, set_rate
from roofdiff.training.recipe import RECIPES, Folder, Recipe, load_recipe


def parts_of(folder, recipe):
    return gather(list_folders([folder], recipe), recipe, Reporter())


def batches_of(folder, recipe):
    return Batches(parts_of(folder, recipe), recipe, Cache(folder / "decoded", False))


@pytest.mark.parametrize("name", [path.stem for path in RECIPES.glob("*.toml")])
def test_shipped_recipes_are_valid_and_take_overrides(name):
    recipe = load_recipe(name, {"budget": {"epochs": 2}})
    assert recipe.budget.model_dump() == {"steps": None, "epochs": 2, "minutes": None}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("batsh = 4", "batsh: Extra inputs"),
        ("crop = 100", "crop: .*multiple of 32"),
        ("budget = { steps = 1, minutes = 1 }", "exactly one"),
        ("folders = [{ path = 'a', weight = 1 }, { path = 'b' }]", "every training folder"),
        ("batch: 4", "not TOML"),
    ],
)
def test_a_faulty_recipe_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "a.toml").write_text(text)
    with pytest.raises(RoofdiffError, match=cause):
        load_recipe(path, {})


def test_all_bad_pairs_are_named_before_training(tmp_path):
    save_dataset(tmp_path)
    (tmp_path / "train" / "A" / "0.png").write_text("words")
    save_plain(tmp_path / "val" / "B" / "1.png", ground((64, 64)))
    (tmp_path / "train" / "label" / "1.png").unlink()
    with pytest.raises(
        RoofdiffError, match=r"(?s)3 bad.*0\.png: not an.*label/1: .*1\.png: is 64 × 64"
    ):
        parts_of(tmp_path, Recipe())


def test_labels_with_no_change_are_refused(tmp_path):
    save_plain(save_dataset(tmp_path, pairs=1) / "train" / "label" / "0.png", classes() * 0)
    with pytest.raises(RoofdiffError, match="train labels have no changed pixel"):
        parts_of(tmp_path, Recipe())


def test_without_a_validation_split_pairs_are_held_out_of_train(tmp_path):
    (part,) = parts_of(save_dataset(tmp_path, ["train", "test"], pairs=4), Recipe())
    assert [item.source.name for item in part.val] == [held["name"] for held in part.held_out]
    assert sum(item.known_pixels for item in part.train + part.val) == 4 * 256 * 320
    assert {item.source.label.parts[-3] for item in part.train + part.val} == {"train"}


def test_folders_get_their_weights_whatever_their_size(tmp_path):
    save_dataset(tmp_path / "a", ["train", "val"], pairs=1)
    save_dataset(tmp_path / "b", ["train"], pairs=3)
    recipe = Recipe(folders=(Folder(path="a", weight=3), Folder(path="b", weight=1, pixel_size=1)))
    batches = batches_of(tmp_path, recipe)
    assert (
        batches.places.anywhere.chances[0]
        == batches.places.on_buildings.chances[0]
        == pytest.approx(3)
    )
    assert batches.places.anywhere.chances.sum() == pytest.approx(4)
    assert [item.pixel_size for item in batches.places.pairs] == [0.5, 1, 1, 1]


def test_cubic_crops_are_sharper_and_have_the_same_labels(tmp_path):
    save_dataset(tmp_path)
    linear, cubic = (
        batches_of(tmp_path, Recipe(relight=0, interpolation=kind)).batch(0)
        for kind in ("linear", "cubic")
    )
    assert torch.equal(linear.changed, cubic.changed)
    soft, sharp = (batch.dates()[1].diff().square().mean() for batch in (linear, cubic))
    assert sharp > 1.05 * soft


@pytest.mark.parametrize("pixel_size", [0.25, 0.5, 1])
def test_crops_are_repeatable_and_their_labels_lie_on_the_change(tmp_path, pixel_size):
    recipe = Recipe(pixel_size=pixel_size, relight=0, shift=0, crop=64)
    batches = batches_of(save_dataset(tmp_path), recipe)
    (before, after), label = batches.batch(7).dates(), batches.batch(7).changed
    assert torch.equal(after, batches.batch(7).dates()[1])
    assert not torch.equal(after, batches.batch(8).dates()[1])
    changed, labelled = (
        (after - before)[:, 2].abs() + (after - before)[:, 0].abs() > 0.32,
        label > 0.5,
    )
    assert (changed & labelled).sum() / (changed | labelled).sum() > 0.9


def test_an_epoch_of_a_paper_recipe_shows_each_patch_once_as_it_is(tmp_path):
    recipe = load_recipe("fwa-bilstm", {"crop": 64, "batch": 5})
    batches = batches_of(save_dataset(tmp_path, pairs=1), recipe)
    assert batches.steps_per_epoch == 4
    seen = torch.cat([batches.batch(step).images[:, 1] for step in range(4)]).numpy()
    patches = dates()[1].reshape(4, 64, 5, 64, 3).swapaxes(1, 2).reshape(20, -1)
    assert sorted(crop.tobytes() for crop in seen) == sorted(patch.tobytes() for patch in patches)


@pytest.mark.parametrize(
    ("name", "kind", "settings", "epochs"),
    [
        ("dfanet", torch.optim.SGD, {"lr": 0.0025, "momentum": 0.99, "weight_decay": 5e-4}, 200),
        ("fwa-bilstm", torch.optim.Adam, {"lr": 0.01, "weight_decay": 0}, 8),
    ],
)
def test_the_paper_recipes_are_as_published(name, kind, settings, epochs):
    recipe, network = load_recipe(name, {}), torch.nn.ModuleDict({"encoder": torch.nn.Linear(1, 1)})
    set_rate(optimiser := optimiser_for(network, recipe, torch.float32), recipe, progress=0.75)
    assert (type(optimiser), recipe.budget.epochs, recipe.batch) == (kind, epochs, 16)
    assert all(group.items() >= settings.items() for group in optimiser.param_groups)


def loss_of(logits, reading="new", label=1, known=1, direction=0, loss=None):
    masks = torch.tensor([label, known, direction], dtype=torch.float32).view(3, 1, 1, 1)
    logits = torch.tensor(logits, dtype=torch.float32).view(1, -1, 1, 1)
    return (loss or Loss(dice=True))(
        {"change": logits}, Batch(None, *masks, None, None, None), reading
    ).item()


def test_labels_mean_new_at_first_and_either_direction_later():
    assert loss_of([-8, 8], "new") > 10
    later = [loss_of(logits, "mostly new") for logits in ([8, -8], [-8, 8], [8, 8])]
    assert later[0] < later[1] < 1 < later[2]
    assert loss_of([8, -8], "either") == loss_of([-8, 8], "either")


def test_a_label_that_states_its_direction_is_held_to_it():
    assert (
        loss_of([-8, 8], "new", direction=-1) < 0.01 < 10 < loss_of([8, -8], "either", direction=-1)
    )


def test_unknown_pixels_teach_nothing():
    assert np.isclose(loss_of([-8, 8], known=0), 0)


def test_weighted_cross_entropy_is_eq_7():
    loss, p = (
        Loss.of(Recipe(loss="weighted-cross-entropy"), changed_share=0.04),
        1 / (1 + np.exp(-1)),
    )
    assert np.isclose(loss_of([1], label=1, loss=loss), -5 * np.log(p))
    assert np.isclose(loss_of([1], label=0, loss=loss), -np.log(1 - p) / 0.96**0.5)


def roof_gradients(roofs_weight):
    """The pull on each date's roofs, where a building is labelled as new."""
    changed, zeros = torch.zeros(1, 64, 64), torch.zeros(1, 2, 64, 64)
    changed[:, 8:24, 8:24] = 1
    batch = Batch(None, changed, changed * 0 + 1, changed, zeros, zeros + roofs_weight, None)
    roofs = zeros.clone().requires_grad_()
    Loss()({"change": zeros, "roofs": roofs}, batch, "either").backward()
    return -roofs.grad[0].sign()


def test_a_change_teaches_the_roofs_around_it_unless_those_have_labels():
    before, after = roof_gradients(roofs_weight=0)
    assert (before[16, 16], after[16, 16], after[16, 25], after[50, 50]) == (-1, 1, -1, 0)
    assert (roof_gradients(roofs_weight=1) == -1).all()


def test_ground_that_a_partly_labelled_folder_leaves_blank_counts_for_less(tmp_path):
    save_dataset(tmp_path / "a")
    batch = batches_of(tmp_path, Recipe(folders=(Folder(path="a", unlabelled_weight=0.25),))).batch(
        0
    )
    assert batch.weight[batch.changed == 1].min() == pytest.approx(1)
    assert batch.weight[batch.changed == 0].max() == pytest.approx(0.25)


def test_a_folder_can_be_for_training_or_for_validation_alone(tmp_path):
    save_dataset(tmp_path / "a")
    save_dataset(tmp_path / "b")
    folders = Folder(path="a", weight=1, use="training"), Folder(path="b/test", use="validation")
    parts = parts_of(tmp_path, Recipe(folders=folders))
    assert [(len(part.train), len(part.val)) for part in parts] == [(2, 0), (0, 2)]


def test_the_finish_changes_the_crops_from_its_step_on(tmp_path):
    save_dataset(tmp_path)
    plain, finished = (
        batches_of(tmp_path, recipe)
        for recipe in (Recipe(), Recipe(finish_step=5, finish={"same_image": 1}))
    )
    assert torch.equal(plain.batch(4).images, finished.batch(4).images)
    assert plain.batch(5).changed.any() and not finished.batch(5).changed.any()
    with pytest.raises(ValueError, match="finish needs"):
        Recipe(finish_step=5, finish={"rate": 1})


@pytest.mark.parametrize(
    ("start", "settings", "roofs", "kept"),
    [
        ("default", {}, False, True),
        ("default", {}, True, False),
        ("default", {"pixel_sizes": PixelSizes(0.2, 0.25, 0.3)}, False, False),
        ("default", {"keep_one_date": False}, False, False),
        ("open", {}, False, True),
        ("open", {"keep_one_date": True}, True, True),
    ],
)
def test_the_networks_for_single_images_pass_on_until_roofs_are_taught(
    tmp_path, start, settings, roofs, kept
):
    folders = [save_dataset(tmp_path / "pairs", ["train", "val"], pairs=1)]
    if roofs:
        folders.append(tmp_path / "roofs")
        save_plain(tmp_path / "roofs" / "image" / "0.png", dates()[1])
        save_plain(tmp_path / "roofs" / "label" / "0.png", (classes() > 0).astype(np.uint8))
    _, recipe, parent, _ = starting_point(Recipe(**settings), start)
    subsets = gather(list_folders(folders, recipe), recipe, Reporter())
    assert keeps_single_image_networks(recipe, parent, subsets) == kept
