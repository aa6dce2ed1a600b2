import numpy as np
import pytest
from support import DEMOLISHED, NEW, STANDING, built, ground, save_dataset, save_plain

from roofdiff import RoofdiffError
from roofdiff.training.data.cache import Decoded
from roofdiff.training.data.corpus import gather, list_folders
from roofdiff.training.data.sampling import Batches
from roofdiff.training.data.synthetic_pairs import Crop, from_footprints, gaps, pasted, recoloured
from roofdiff.training.recipe import Recipe

SHAPE = (256, 256)
NOTHING = np.zeros(SHAPE, np.float32)


def tile(boxes, seed):
    image = built(ground(SHAPE, seed), boxes)
    return Crop(image, image, built(NOTHING, boxes, 1), NOTHING + 1, NOTHING)


def roofs(image):
    return image[..., 1] + 20.0 < image[..., 0]


def test_a_pair_from_footprints_is_labelled_by_what_each_date_shows(monkeypatch):
    monkeypatch.setattr(
        "roofdiff.training.data.synthetic_pairs.recoloured", lambda _, image, __: image
    )
    kinds = set()
    for seed in range(12):
        crop = from_footprints(
            np.random.default_rng(seed), tile(NEW + STANDING, 0), tile(DEMOLISHED, 1)
        )
        shown = roofs(crop.after).astype(int) - roofs(crop.before)
        assert (shown != crop.direction)[crop.known == 1].mean() < 0.001
        assert np.array_equal(crop.label, np.abs(crop.direction))
        kinds |= set(crop.direction[roofs(crop.after) | roofs(crop.before)].tolist())
    assert kinds == {-1, 0, 1}


def test_a_roof_on_both_tiles_is_no_label():
    for seed in range(4):
        crop = from_footprints(np.random.default_rng(seed), tile(NEW, 0), tile(NEW, 1))
        assert not (crop.label * crop.known).any()


def test_pasted_buildings_bring_their_label_and_direction():
    donor = tile(DEMOLISHED, 1)
    donor = donor._replace(after=ground(SHAPE, 1), direction=-donor.label)
    crop = pasted(np.random.default_rng(0), tile([], 0), donor)
    assert np.array_equal(roofs(crop.before), donor.label > 0)
    assert np.array_equal(crop.direction, -crop.label)
    assert np.array_equal(crop.label, donor.label)
    assert not roofs(crop.after).any()


def test_only_roofs_are_recoloured():
    crop = tile(STANDING, 0)
    altered = (recoloured(np.random.default_rng(0), crop.after, crop.label) != crop.after).any(-1)
    assert altered[crop.label > 0].all()
    assert altered.sum() < 1.5 * crop.label.sum()


def test_gaps_lie_between_close_neighbours_alone():
    found = gaps(built(NOTHING, [(10, 10, 30, 20), (10, 33, 30, 20), (10, 80, 30, 20)], 1))
    assert found[14:36, 30:33].all()
    assert found.sum() == found[:, 30:33].sum()


def test_a_folder_of_footprints_trains_beside_pairs_and_never_validates(tmp_path):
    for index, crop in enumerate([tile(NEW, 0), tile(DEMOLISHED, 1)]):
        save_plain(tmp_path / "roofs" / "image" / f"{index}.png", crop.after)
        save_plain(tmp_path / "roofs" / "label" / f"{index}.png", crop.label.astype(np.uint8))
    recipe = Recipe(paste=0.5, recolour=0.5, gap_weight=1, batch=32)
    folders = [tmp_path / "roofs", save_dataset(tmp_path / "pairs", ["train"], pairs=1)]
    parts = gather(list_folders(folders, recipe), recipe, False)
    assert [bool(part.val) for part in parts] == [False, True]
    batch = Batches(parts, recipe, Decoded(tmp_path / "decoded", False)).batch(0)
    assert batch.direction.min() == -1 == -batch.direction.max()
    with pytest.raises(RoofdiffError, match="footprints alone"):
        gather(list_folders(folders[:1], recipe), recipe, False)
