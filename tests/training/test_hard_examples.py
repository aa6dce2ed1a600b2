import numpy as np
import pytest
import torch
from support import NEW, STANDING, built, classes, save_dataset, save_plain

import roofdiff
from roofdiff import Reporter
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import gather, list_folders
from roofdiff.training.data.hard_examples import find_hard_examples
from roofdiff.training.data.sampling import Batches
from roofdiff.training.recipe import Recipe

RECIPE = Recipe(on_mistakes=1, crop=64, relight=0, shift=0, same_image=0)
CHANGED = (classes() > 0) * np.uint8(255)


def relabelled(folder, label):
    """The toy model is right about the first pair; the second has this label."""
    save_plain(save_dataset(folder, ["train", "val"]) / "train" / "label" / "1.png", label)
    return gather(list_folders([folder], RECIPE), RECIPE, Reporter())


@pytest.mark.parametrize(("boxes", "value"), [(STANDING, 255), (NEW[:1], 0)])
def test_crops_are_placed_on_missed_and_on_invented_buildings(toy, tmp_path, boxes, value):
    parts = relabelled(tmp_path, built(CHANGED, boxes, value))
    (right, _), (wrong, spots) = mistakes = find_hard_examples(
        toy, parts, tmp_path / "m.npz", Reporter()
    )
    assert (right, wrong) == (0, 192)
    columns, rows = (spots * (320, 256)).round().astype(int).T
    assert built(0 * CHANGED, boxes, 1)[rows, columns].all()

    batch = Batches(parts, RECIPE, Cache(tmp_path / "decoded", False), mistakes).batch(0)
    seen = torch.sub(*batch.dates())[:, 0].abs() > 0.2
    assert ((seen != (batch.changed > 0.5)).sum((1, 2)) > 50).all()


def test_slivers_are_no_mistakes_and_sampling_goes_on_without_any(toy, tmp_path):
    parts = relabelled(tmp_path, np.roll(CHANGED, 3, axis=1))
    mistakes = find_hard_examples(toy, parts, tmp_path / "m.npz", Reporter())
    assert [area for area, _ in mistakes] == [0, 0]
    assert Batches(parts, RECIPE, Cache(tmp_path / "d", False), mistakes).batch(0).changed.any()


def test_a_resumed_run_does_not_look_again(toy, tmp_path):
    parts = relabelled(tmp_path, built(CHANGED, STANDING, 255))
    first, again = (
        find_hard_examples(m, parts, tmp_path / "m.npz", Reporter()) for m in (toy, "gone")
    )
    assert np.array_equal(first[1][1], again[1][1])


@pytest.mark.parametrize("setting", ["on_mistakes", "distil"])
def test_mistakes_and_distillation_need_a_model_to_start_from(tmp_path, setting):
    (recipe := tmp_path / "hard.toml").write_text(f"{setting} = 0.4")
    with pytest.raises(roofdiff.RoofdiffError, match="start_from"):
        roofdiff.train(tmp_path, tmp_path / "model", recipe=recipe)
