import numpy as np
import pytest
from support import SIZES, save_pair

from roofdiff import RoofdiffError
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.holdout import hold_out
from roofdiff.datasets.survey import SurveyedPair


def items_in(folder):
    return [SurveyedPair.of(pair, SIZES, None) for pair in Dataset.open(folder).pairs("all")]


def test_crops_of_a_scene_and_copies_of_a_tile_stay_together(tmp_path):
    for scene in range(7):
        for crop in range(2):
            save_pair(tmp_path, f"site_{scene}_0_{256 * crop}", seed=2 * scene + crop)
    save_pair(tmp_path, "copy", seed=7)
    train, val = ({item.source.scene for item in side} for side in hold_out(items_in(tmp_path), ""))
    assert val and train and not val & train
    assert ("copy" in val) == ("site_3" in val)


def test_a_few_pairs_are_split_into_blocks_with_change_on_both_sides(tmp_path):
    save_pair(tmp_path, "only")
    (train,), (val,) = hold_out(items_in(tmp_path), "")
    assert train.changed_pixels and val.changed_pixels
    assert np.array_equal(train.open().label.known, ~val.open().label.known)


def test_one_change_cannot_be_split(tmp_path):
    save_pair(tmp_path, "only", boxes=[(10, 10, 20, 20)])
    with pytest.raises(RoofdiffError, match="at least two places"):
        hold_out(items_in(tmp_path), "")
