import json

import numpy as np
import pytest
from support import classes, dates, save_dataset, save_plain

from roofdiff import RoofdiffError
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.folders import footprints_in
from roofdiff.geo.layout import ANY_SIZE

WHU = "Building change detection dataset/1. The two-period image data"


def save_whu(root, repeats=(3, 8)):
    before, after = (np.tile(image, (*repeats, 1)) for image in dates())
    label = np.tile(classes() > 0, repeats) * np.uint8(255)
    save_plain(root / WHU / "before" / "before.tif", before)
    save_plain(root / WHU / "before" / "before_label.tif", 0 * label)
    save_plain(root / WHU / "after" / "after.tif", after)
    save_plain(root / WHU / "change label" / "change_label.tif", label)
    return after, label


@pytest.mark.parametrize(
    ("inner", "names"),
    [
        (".", ("T1", "t2", "Label")),
        (".", ("before", "after", "mask")),
        ("Real/subset", ("A", "B", "OUT")),
    ],
)
def test_usual_layouts_are_found(tmp_path, inner, names):
    root = save_dataset(tmp_path / inner, ["Train", "valid"], names)
    (root / "Train" / names[0] / "Thumbs.db").touch()
    (root / "Train" / names[0] / "._0.png").touch()
    dataset = Dataset.open(tmp_path)
    assert list(dataset.splits) == ["train", "val"]
    pairs = dataset.pairs("train")
    assert [pair.name for pair in pairs] == ["0", "1"]
    assert (pairs[0].before.parent.name, pairs[0].after.parent.name) == names[:2]


def test_lists_of_names_give_the_splits(tmp_path):
    save_dataset(tmp_path, ["."], pairs=3)
    (tmp_path / "list").mkdir()
    (tmp_path / "list" / "test.txt").write_bytes(b"\xef\xbb\xbf2.png\r\n0\r\n\r\n")
    assert [pair.name for pair in Dataset.open(tmp_path).pairs("test")] == ["2", "0"]


def test_every_missing_file_is_named_before_scoring(tmp_path):
    save_dataset(tmp_path, ["."])
    (tmp_path / "B" / "0.png").unlink()
    (tmp_path / "label" / "1.png").unlink()
    with pytest.raises(RoofdiffError, match="lacks B/0, label/1"):
        Dataset.open(tmp_path).to_score("test")


@pytest.mark.parametrize(
    ("split_by", "shares"), [("area", (0.7, 0.15, 0.15)), ("tiles", (0.8, 0.1, 0.1))]
)
def test_two_large_rasters_are_shared_out_whole_and_read_by_window(tmp_path, split_by, shares):
    after, label = save_whu(tmp_path)
    dataset, owner = Dataset.open(tmp_path, split_by), np.zeros(label.shape, int)
    for number, split in enumerate(dataset.splits):
        for pair in dataset.pairs(split):
            owner[
                np.s_[pair.window.top : pair.window.bottom, pair.window.left : pair.window.right]
            ] += 10**number
    assert [(owner == 10**number).mean() for number in range(3)] == pytest.approx(shares)
    assert (np.diff(owner) >= 0).all() == (split_by == "area")
    example, where = pair.open(ANY_SIZE, 0.5, False), tuple(slice(*r) for r in pair.window.ranges)
    assert np.array_equal(example.pair.read(example.pair.layout.output.window)[1], after[where])
    assert np.array_equal(example.label.changed, label[where] > 0)


def test_whu_keeps_its_official_split(tmp_path):
    for split in ("train", "test"):
        for year, image in zip((2012, 2016), dates(), strict=True):
            save_plain(
                tmp_path / WHU / f"{year}/whole_image/{split}/image/{year}_{split}.tif", image
            )
        save_plain(tmp_path / WHU / f"change_label/{split}/change_label.tif", classes().clip(0, 1))
    (pair,) = Dataset.open(tmp_path).pairs("test")
    assert (pair.before.name, pair.after.name) == ("2012_test.tif", "2016_test.tif")


@pytest.mark.parametrize("inner", ["download/LEVIR-CD", "images", "FOTBCD-Binary/images"])
def test_wrapping_folders_are_looked_into(tmp_path, inner):
    save_dataset(tmp_path / inner, names=("before", "after", "label"))
    (tmp_path / "__MACOSX").mkdir()
    assert [len(Dataset.open(tmp_path).pairs(split)) for split in ("train", "val", "test")] == [
        2
    ] * 3


@pytest.mark.parametrize("val", ["hold", "val", "Validation/fire"])
def test_xbd_is_read_as_downloaded(tmp_path, val):
    box = {"wkt": "POLYGON ((10 20, 40 20, 40 30, 10 30, 10 20))"}
    label = {"features": {"xy": [box | {"properties": {"subtype": "destroyed"}}]}}
    for split in ("tier1", "tier3", val):
        for date, image in zip(("pre", "post"), dates(), strict=True):
            save_plain(tmp_path / split / "images" / f"fire_00000001_{date}_disaster.png", image)
        (tmp_path / split / "labels").mkdir()
        (tmp_path / split / "labels" / "fire_00000001_post_disaster.json").write_text(
            json.dumps(label)
        )
    dataset = Dataset.open(tmp_path)
    assert [len(dataset.pairs(split)) for split in ("train", "val")] == [2, 1]
    example = dataset.pairs("val")[0].open(ANY_SIZE, 0.5, False)
    assert (
        (example.label.classes == 2).sum()
        == (example.label.classes[20:30, 10:40] == 2).sum()
        == 300
    )
    assert not footprints_in(tmp_path / val)


def test_second_is_named_with_what_to_do(tmp_path):
    save_dataset(tmp_path, ["."], ("im1", "im2", "label1"))
    with pytest.raises(RoofdiffError, match=r"SECOND.*Make masks"):
        Dataset.open(tmp_path).to_score("test")
