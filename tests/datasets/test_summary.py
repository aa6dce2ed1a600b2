import numpy as np
import pytest
from affine import Affine
from support import ORIGIN, built, command, ground, save_pair, save_plain

import roofdiff


def test_it_reports_encodings_bad_files_and_both_kinds_of_leak(tmp_path):
    train, test = tmp_path / "train", tmp_path / "test"
    for seed, name in enumerate(["seen", "clean", "broken"]):
        save_pair(train, name, seed)
    (train / "B" / "broken.png").write_bytes((train / "B" / "broken.png").read_bytes()[:9000])
    save_pair(train, "placed", 3, transform=ORIGIN)
    save_pair(test, "beside", 4, transform=ORIGIN @ Affine.translation(320, 0))
    save_pair(test, "overlapping", 5, transform=ORIGIN @ Affine.translation(-160, 0))
    for folder, image in zip("AB", save_pair(tmp_path / "spare", "seen", 0), strict=True):
        save_plain(test / folder / "mirrored.jpg", image[:, ::-1])
    save_plain(test / "label" / "mirrored.png", built(ground()[..., 0] * 0, [(0, 0, 9, 9)], 1))

    facts = roofdiff.inspect_dataset(tmp_path)
    assert facts["leaks"] == [
        {"train": "seen", "test": "mirrored", "by": ["content"]},
        {"train": "placed", "test": "overlapping", "by": ["footprint"]},
    ]
    (fault,) = facts["bad_files"]
    assert "broken.png" in fault
    assert facts["splits"]["test"]["label_encodings"] == {"0/255": 2, "0/1": 1}
    assert np.isclose(facts["splits"]["train"]["changed_share"], 3 * 24 * 32 / (256 * 320))
    assert "train/seen and test/mirrored, matched by content" in command("inspect", tmp_path).stdout


@pytest.mark.parametrize("splits", [["."], ["train", "val"]])
def test_it_takes_footprint_tiles_as_train_does(tmp_path, splits):
    mask = built(ground()[..., 0] * 0, [(0, 0, 32, 64)], 255)
    for split in splits:
        save_plain(tmp_path / split / "image" / "a.png", ground())
        save_plain(tmp_path / split / "label" / "a.png", mask)
    facts = roofdiff.inspect_dataset(tmp_path)
    assert facts["layout"] == "footprint tiles"
    assert [s["building_share"] for s in facts["splits"].values()] == [0.025] * len(splits)
    assert (facts["splits_with_no_change"], len(facts["leaks"])) == ([], len(splits) - 1)
