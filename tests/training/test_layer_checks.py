"""Teaching a network to check footprint layers, and labelling pairs that have no labels."""

import numpy as np
import pytest
import timm
from support import box_on_map, built, ground, save, save_layer, save_pair, save_plain

import roofdiff
from roofdiff import RoofdiffError
from roofdiff._support.reporting import Reporter
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.roof_classes import ROOF_CLASSES
from roofdiff.inference.model import Model
from roofdiff.training.data.corpus import gather
from roofdiff.training.data.crops import Crop, grown
from roofdiff.training.data.layer_edits import edited_layer, tree_or_shade
from roofdiff.training.data.sources import Sources
from roofdiff.training.export.weights import load_weights
from roofdiff.training.labelling.decisions import roof_classes
from roofdiff.training.recipe import Recipe

SHAPE = 192, 192
HOUSES = [(10 + 60 * (n // 3), 10 + 60 * (n % 3), 24, 30) for n in range(9)]
NOTHING = np.zeros(SHAPE, np.float32)


def crop_of(image, houses):
    roofs, ones = np.stack([built(NOTHING, houses, 1)] * 2), NOTHING + 1
    return Crop(np.stack([image] * 2), NOTHING, ones, NOTHING, roofs, np.stack([ones] * 2), NOTHING)


def woods():
    light = np.random.default_rng(0).integers(45, 115, (48, 48, 1)).repeat(4, 0).repeat(4, 1)
    return (light * [0.7, 1, 0.6]).astype(np.uint8)


def test_an_edited_layer_differs_from_the_roofs_as_its_findings_say():
    crop, totals = crop_of(built(np.full((*SHAPE, 3), 130, np.uint8), HOUSES), HOUSES), np.zeros(3)
    roofs = crop.roofs[1] > 0
    for seed in range(30):
        (layer,), (missing, gone, hidden), _ = edited_layer(np.random.default_rng(seed), crop)
        assert not missing[~roofs].any()
        assert not gone[layer == 0].any()
        assert gone[roofs].sum() <= 0.2 * gone.sum()
        assert (grown(layer + missing, 9)[roofs] > 0).all()
        totals += missing.sum(), gone.sum(), hidden.sum()
    assert list(totals > 0) == [True, True, False]


def test_a_footprint_in_a_wood_is_hidden_and_one_on_a_lawn_is_gone():
    lawn = np.full((*SHAPE, 3), (70, 100, 60), np.uint8)
    assert (tree_or_shade(woods()).mean() > 0.95, tree_or_shade(lawn).any()) == (True, False)
    for image, band in ((lawn, 1), (woods(), 2)):
        checks = [edited_layer(np.random.default_rng(n), crop_of(image, [])) for n in range(10)]
        assert sum(c.findings[band].sum() for c in checks) == sum(c.layer.sum() for c in checks) > 0


def test_fine_tuning_on_an_image_and_its_layer_trains_the_network_for_layers(tmp_path):
    houses = [
        (row + 192 * y, column + 192 * x, *size)
        for row, column, *size in HOUSES
        for x, y in np.ndindex(3, 3)
    ]
    image = save(tmp_path / "a.tif", built(ground((576, 576)), houses))
    layer = save_layer(tmp_path / "a.gpkg", map(box_on_map, houses))
    (recipe := tmp_path / "r.toml").write_text('extends = "adapt"\nbatch = 2\ncrop = 64')
    roofdiff.train(
        [],
        tmp_path / "m",
        image=image,
        footprints=layer,
        start_from="default",
        recipe=recipe,
        steps=2,
    )
    weights = [load_weights(model)[0].layer.head[0].weight for model in ("default", tmp_path / "m")]
    assert not weights[0].equal(weights[1])
    ours, theirs = (
        Model.load(model, task="layer").description for model in (tmp_path / "m", "default")
    )
    assert (ours.task, ours.gone_calibration != theirs.gone_calibration) == ("layer", True)


def test_pairs_with_no_labels_can_be_declared_unchanged(tmp_path):
    for number in range(5):
        picture = built(ground(SHAPE, number), HOUSES)
        for part in ("roofs/image", "pairs/A", "pairs/B"):
            save_plain(tmp_path / part / f"{number}.png", picture)
        save_plain(
            tmp_path / "roofs/label" / f"{number}.png", built(NOTHING, HOUSES, 255).astype(np.uint8)
        )
    listings = Sources([tmp_path / "roofs"], [tmp_path / "pairs"]).listings(Recipe())
    roofs, pairs = gather(listings, Recipe(), Reporter())
    assert [(pair.known_pixels, pair.changed_pixels) for pair in pairs.train] == [(192**2, 0)] * 5
    assert (len(roofs.val), pairs.val) == (1, [])


@pytest.mark.parametrize(("may_have_changed", "expected"), [(True, "new"), (False, "standing")])
def test_a_roof_in_one_image_is_a_change_unless_the_pair_is_declared_unchanged(
    may_have_changed, expected
):
    before = built(built(NOTHING, HOUSES[:1], 0.9), HOUSES[2:3], 0.4)
    after = built(built(NOTHING, HOUSES[:2], 0.99), HOUSES[2:3], 0.4)
    classes = roof_classes(
        np.stack([before, after]), built(NOTHING, HOUSES[3:4], 1) == 0, may_have_changed
    )
    names = [
        list(ROOF_CLASSES.classes)[classes[row + 9, column + 9]] for row, column, *_ in HOUSES[:5]
    ]
    assert names == ["standing", expected, "unchanged", "unknown", "no building"]


def test_label_writes_a_dataset_that_train_reads(tmp_path, monkeypatch):
    """The teacher's backbone is untrained here, so its head must learn from the colours."""
    create = timm.create_model

    def offline(name, pretrained, **options):
        return create(name, pretrained=False, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    monkeypatch.setattr("roofdiff.training.labelling.fitting.STEPS_PER_CROP", 30)
    save_plain(tmp_path / "roofs/image/0.png", built(ground(SHAPE), HOUSES))
    save_plain(tmp_path / "roofs/label/0.png", built(NOTHING, HOUSES, 255).astype(np.uint8))
    for name in ("built", "same"):
        save_pair(tmp_path / "pairs", name, boxes=HOUSES[:2], shape=(96, 128))
    arguments = tmp_path / "pairs", tmp_path / "roofs", tmp_path / "out"
    (listing := tmp_path / "changed.txt").write_text("typo\n")
    with pytest.raises(RoofdiffError, match="not in the folder: typo"):
        roofdiff.label(*arguments, changed=listing)
    listing.write_text("built.png\r\n", "utf-8-sig")
    folder = roofdiff.label(*arguments, changed=listing, crops=2)
    changed, unchanged = (pair.read_label() for pair in Dataset.open(folder).pairs("all"))
    truth = built(NOTHING[:96, :128], HOUSES[:2], 1) > 0
    assert (changed.changed == truth).mean() > 0.97
    assert not unchanged.changed.any()
    assert sorted(path.name for path in (folder / "preview").iterdir()) == ["built.jpg", "same.jpg"]
