"""Recipes, sampling and the loss."""

import numpy as np
import pytest
import torch
from support import classes, ground, save_dataset, save_plain

from roofdiff import RoofdiffError
from roofdiff.training.corpus import gather
from roofdiff.training.loss import change_loss
from roofdiff.training.recipe import RECIPES, Folder, Recipe, load_recipe
from roofdiff.training.sampling import Batches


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
        ("folders = [{ path = 'a', weight = 1 }, { path = 'b' }]", "every folder"),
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
    with pytest.raises(RoofdiffError, match=r"(?s)2 bad.*0\.png: not an image.*1\.png: is 64 × 64"):
        gather([tmp_path], Recipe(), False)


def test_labels_with_no_change_are_refused(tmp_path):
    save_plain(save_dataset(tmp_path, pairs=1) / "train" / "label" / "0.png", classes() * 0)
    with pytest.raises(RoofdiffError, match="train labels have no changed pixel"):
        gather([tmp_path], Recipe(), False)


def test_without_a_validation_split_pairs_are_held_out_of_train(tmp_path):
    (part,) = gather([save_dataset(tmp_path, ["train", "test"], pairs=4)], Recipe(), False)
    assert [item.pair.name for item in part.val] == part.held_out
    assert sorted(item.pair.name for item in part.train + part.val) == ["0", "1", "2", "3"]
    assert {item.pair.label.parts[-3] for item in part.train + part.val} == {"train"}


def test_folders_get_their_weights_whatever_their_size(tmp_path):
    save_dataset(tmp_path / "a", ["train", "val"], pairs=1)
    save_dataset(tmp_path / "b", ["train"], pairs=3)
    recipe = Recipe(folders=(Folder(path="a", weight=3), Folder(path="b", weight=1, pixel_size=1)))
    batches = Batches(gather([tmp_path], recipe, False), recipe)
    assert batches.anywhere[0] == batches.on_change[0] == pytest.approx(0.75)
    assert [item.pixel_size for item in batches.items] == [0.5, 1, 1, 1]


@pytest.mark.parametrize("pixel_size", [0.25, 0.5, 1])
def test_crops_are_repeatable_and_their_labels_lie_on_the_change(tmp_path, pixel_size):
    recipe = Recipe(pixel_size=pixel_size, relight=0, shift=0, crop=64)
    batches = Batches(gather([save_dataset(tmp_path)], recipe, False), recipe)
    before, after, label, _ = batches.batch(7)
    assert torch.equal(after, batches.batch(7).after)
    assert not torch.equal(after, batches.batch(8).after)
    changed, labelled = (
        (after - before)[:, 2].abs() + (after - before)[:, 0].abs() > 0.32,
        label > 0.5,
    )
    assert (changed & labelled).sum() / (changed | labelled).sum() > 0.9


def loss_of(appeared, disappeared, knows_direction, known=1.0):
    logits = torch.tensor([appeared, disappeared], dtype=torch.float32).view(1, 2, 1, 1)
    return change_loss(logits, torch.ones(1, 1, 1), torch.full((1, 1, 1), known), knows_direction)


def test_labels_mean_new_at_first_and_either_direction_later():
    assert loss_of(-8, 8, False) > 10
    assert loss_of(8, -8, True) < loss_of(-8, 8, True) < 1 < loss_of(8, 8, True)


def test_unknown_pixels_teach_nothing():
    assert np.isclose(loss_of(-8, 8, False, known=0), 0)
