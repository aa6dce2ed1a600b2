import numpy as np
import pytest
from support import classes, save_plain

from roofdiff import RoofdiffError
from roofdiff.datasets.masks import read_mask

TRUTH = classes() > 0
FULL = TRUTH * np.uint8(255)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", FULL),
        ("a.png", TRUTH.astype(np.uint8)),
        ("a.png", FULL - (classes() == 2)),
        ("a.png", np.dstack([FULL] * 3)),
        ("a.tif", TRUTH * np.uint16(65535)),
        ("a.tif", TRUTH.astype(np.float32)),
        ("a.jpg", FULL),
        ("a.jpg", np.dstack([FULL] * 3)),
    ],
)
def test_usual_encodings_read_alike(tmp_path, name, values):
    assert np.array_equal(read_mask(save_plain(tmp_path / name, values)).changed, TRUTH)


def test_255_is_unknown_only_when_declared(tmp_path):
    label = read_mask(save_plain(tmp_path / "a.png", np.uint8([0, 1, 255])[classes()]), ignore=255)
    assert np.array_equal(label.changed, classes() == 1)
    assert np.array_equal(label.known, classes() != 2)


def test_jpeg_noise_is_not_change(tmp_path):
    assert not read_mask(
        save_plain(tmp_path / "a.jpg", TRUTH.astype(np.uint8), quality=100)
    ).changed.any()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.dstack([FULL, FULL * 0, FULL * 0]), r"\[255, 0, 0\]"),
        (classes(), r"\[0, 1, 2\]"),
        (np.array([0, 1, 255], np.uint8)[classes()], r"\[0, 1, 255\]"),
    ],
)
def test_ambiguous_masks_are_refused_with_what_they_hold(tmp_path, values, cause):
    with pytest.raises(RoofdiffError, match=cause):
        read_mask(save_plain(tmp_path / "a.png", values))
