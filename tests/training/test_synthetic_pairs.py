"""Each synthetic pair must be labelled by what its pictures show. A roof here is red."""

import numpy as np
import pytest
from support import DEMOLISHED, NEW, ROOF, STANDING, built, ground, save_dataset, save_plain

from roofdiff import Reporter
from roofdiff.training.data import retouching, synthetic_pairs, weather
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import gather, list_folders
from roofdiff.training.data.crops import Crop, grown
from roofdiff.training.data.emphasis import gaps, small_components
from roofdiff.training.data.sampling import Batches
from roofdiff.training.data.synthetic_houses import build_over
from roofdiff.training.data.white_halls import add_hall
from roofdiff.training.recipe import Recipe

SHAPE = (256, 256)
NOTHING = np.zeros(SHAPE, np.float32)
SEEDS = range(16)


def crop_of(before, after, seed=0, roofs_known=True):
    images = np.stack([built(ground(SHAPE, seed), boxes) for boxes in (before, after)])
    roofs = np.stack([built(NOTHING, boxes, 1) for boxes in (before, after)])
    direction, known = roofs[1] - roofs[0], np.full_like(roofs, roofs_known)
    return Crop(images, abs(direction), NOTHING + 1, direction, roofs * known, known, NOTHING + 0)


def shown(image):
    return image[..., 1] + 20.0 < image[..., 0]


def differing(mask, shares):
    """Pixels that differ, apart from blended edges."""
    return np.count_nonzero(grown(mask == (shares > 0.5), 1) == 0)


@pytest.fixture
def red_roofs(monkeypatch):
    for name in ("reroofed", "with_solar_panels", "with_trees", "with_walls"):
        monkeypatch.setattr(synthetic_pairs, name, lambda _, image, *__: image)


def from_footprints(seed, lean):
    crop, other = crop_of(*[NEW + STANDING] * 2), crop_of(DEMOLISHED, DEMOLISHED, 1)
    synthetic_pairs.from_footprints(np.random.default_rng(seed), crop, other, 0, lean)
    return crop, shown(crop.images[1]).astype(int) - shown(crop.images[0])


def test_a_pair_from_footprints_is_labelled_by_what_each_date_shows(red_roofs):
    kinds, wings = set(), 0
    for seed in SEEDS:
        crop, direction = from_footprints(seed, lean=0)
        assert (direction != crop.direction)[crop.weight == 1].mean() < 0.001
        assert np.array_equal(crop.changed, np.abs(crop.direction))
        assert [differing(shown(crop.images[d]), crop.roofs[d]) for d in (0, 1)] == [0, 0]
        kinds |= set(crop.direction[crop.roofs.max(axis=0) == 1].tolist())
        wings += (grown(crop.changed, 1) * crop.roofs.min(axis=0)).any()
    assert kinds == {-1, 0, 1}
    assert wings


def test_a_roof_that_leans_has_moved_and_is_no_change(red_roofs):
    moved = 0
    for seed in SEEDS:
        crop, direction = from_footprints(seed, lean=1)
        assert differing(shown(crop.images[1]), crop.roofs[1]) == 0
        moved += ((direction != 0) & (grown(crop.changed, 1) == 0)).sum() > 150
    assert moved >= 4


def test_a_building_is_never_new_on_the_site_of_another():
    for seed in SEEDS:
        crop = crop_of(NEW, NEW)
        synthetic_pairs.from_footprints(
            np.random.default_rng(seed), crop, crop_of(NEW, NEW, 1), 0, 0
        )
        assert crop.direction.max() <= 0


def test_an_addition_is_the_wing_that_the_earlier_date_lacks(red_roofs):
    shares = []
    for seed in SEEDS:
        crop = crop_of([], NEW[:1], roofs_known=False)
        synthetic_pairs.make_additions(np.random.default_rng(seed), crop, (0.18, 0.45))
        lacking = shown(crop.images[1]) & ~shown(crop.images[0])
        # The copy is off by up to 3 px, as two flights are.
        assert not (grown(lacking == (crop.changed > 0.5), 3) == 0).any()
        shares.append(crop.changed.sum() / (24 * 32))
    assert sum(0.05 < share < 0.5 for share in shares) >= 5


def test_a_demolition_in_a_real_pair_removes_the_later_roof_alone():
    gone = 0
    for seed in SEEDS:
        crop = crop_of(NEW, NEW)
        synthetic_pairs.demolish(np.random.default_rng(seed), crop)
        assert np.array_equal(shown(crop.images[0]) & ~shown(crop.images[1]), crop.direction < 0)
        assert np.array_equal(shown(crop.images[1]), crop.roofs[1] > 0)
        gone += crop.changed.any()
    assert gone


def test_pasted_buildings_bring_their_label_and_direction():
    crop, donor = crop_of([], []), crop_of(DEMOLISHED, [], 1)
    synthetic_pairs.paste(np.random.default_rng(0), crop, donor)
    assert np.array_equal(shown(crop.images[0]), donor.changed > 0)
    assert np.array_equal(crop.direction, -crop.changed)
    assert np.array_equal(crop.changed, donor.changed)
    assert not shown(crop.images[1]).any()


@pytest.mark.parametrize("edit", [retouching.reroofed, retouching.with_solar_panels])
def test_only_roofs_are_restyled(edit):
    crop = crop_of(STANDING, STANDING)
    roof = crop.roofs[0] > 0
    altered = (edit(np.random.default_rng(0), crop.images[0], roof) != crop.images[0]).any(-1)
    assert altered[roof].mean() > (0.999 if edit is retouching.reroofed else 0.1)
    assert not altered[grown(roof, 3) == 0].any()


def test_nothing_changes_under_a_cloud():
    for seed in SEEDS:
        crop = crop_of([], [(0, 0, *SHAPE)])
        weather.add_cloud(np.random.default_rng(seed), crop)
        hidden = crop.hidden == 1
        assert hidden.any()
        assert not crop.changed[hidden].any()
        assert crop.images[:, hidden].min(axis=(1, 2)).max() > 130


def test_buildings_still_show_in_poor_conditions():
    image, roof = built(ground(SHAPE), STANDING, 235), built(NOTHING, STANDING, 1) > 0
    for seed in range(40):
        poor = weather.degraded(np.random.default_rng(seed), image)
        assert (poor != image).any()
        assert poor[roof].mean() > poor[~roof].mean() + 10


def test_gaps_lie_between_close_neighbours_alone():
    houses = built(NOTHING, [(10, 10, 30, 20), (10, 33, 30, 20), (10, 80, 30, 20)], 1)
    found = gaps(houses)
    assert found[14:36, 30:33].all()
    assert found.sum() == found[:, 30:33].sum()


def test_a_folder_of_footprints_trains_beside_pairs_and_validates_only_alone(tmp_path):
    for index, crop in enumerate([crop_of(NEW, NEW), crop_of(DEMOLISHED, DEMOLISHED, 1)]):
        save_plain(tmp_path / "roofs" / "image" / f"{index}.png", crop.images[0])
        save_plain(tmp_path / "roofs" / "label" / f"{index}.png", crop.roofs[0].astype(np.uint8))
    shares = dict.fromkeys(("paste", "additions", "vehicles", "weather", "clouds"), 0.5)
    recipe = Recipe(**shares, gap_weight=1, batch=32)
    folders = [tmp_path / "roofs", save_dataset(tmp_path / "pairs", ["train"], pairs=1)]
    subsets = gather(list_folders(folders, recipe), recipe, Reporter())
    assert [bool(subset.val) for subset in subsets] == [False, True]
    batch = Batches(subsets, recipe, Cache(tmp_path / "decoded", False)).batch(0)
    assert batch.direction.min() == -1 == -batch.direction.max()
    assert (batch.roofs * batch.roofs_weight).amax((0, 2, 3)).all()
    assert gather(list_folders(folders[:1], recipe), recipe, Reporter())[0].val


def test_drawn_houses_replace_a_tiles_own_and_are_labelled_where_they_are_drawn():
    contrasts = []
    for seed in SEEDS:
        crop = crop_of(NEW, NEW)
        build_over(np.random.default_rng(seed), crop)
        assert np.array_equal(*crop.images)
        assert 0.02 < crop.roofs.mean() < 0.8
        assert not (crop.images[0] == ROOF).all(axis=-1).any()
        edges = np.abs(np.diff(crop.images[0].mean(axis=2)))
        contrasts.append(edges[np.abs(np.diff(crop.roofs[0])) > 0.4].mean() / edges.mean())
    assert np.median(contrasts) > 1.5


def test_a_car_park_keeps_off_the_roofs_and_is_no_change():
    crop, plain = crop_of(NEW, NEW), crop_of(NEW, NEW)
    for seed in SEEDS:
        synthetic_pairs.park_vehicles(np.random.default_rng(seed), crop)
    altered = (crop.images != plain.images).any(axis=(0, 3))
    assert altered.mean() > 0.05
    assert not (altered[crop.roofs[0] > 0].any() or crop.changed.any())


def test_a_hall_is_a_change_only_if_one_date_has_it():
    kinds = set()
    for seed in SEEDS:
        crop = crop_of((), ())
        plain = crop.images.copy()
        add_hall(np.random.default_rng(seed), crop)
        hall = crop.roofs.max(axis=0) > 0.99
        drawn = (crop.images != plain).any(axis=3)[:, hall].mean(axis=1) > 0.9
        assert list(drawn) == list(crop.roofs[:, hall].min(axis=1) > 0.99)
        assert np.allclose(crop.direction, crop.roofs[1] - crop.roofs[0])
        assert np.allclose(crop.changed, abs(crop.direction))
        kinds.add(tuple(drawn))
    assert len(kinds) == 3


def test_small_changes_weigh_more_unless_the_crop_cuts_them():
    changed = built(NOTHING, [(50, 50, 10, 15), (100, 100, 30, 30), (0, 200, 5, 5)], 1)
    factors = small_components(changed, most=3)
    assert [factors[place] for place in ((55, 55), (48, 55), (110, 110), (2, 202), (200, 20))] == [
        3,
        3,
        1,
        1,
        1,
    ]
