import shutil

import cv2
import numpy as np
import pytest
from support import classes, command, save_dataset

import roofdiff


def test_unlabelled_pairs_give_masks_that_evaluate_takes(toy, tmp_path):
    labelled, out = save_dataset(tmp_path / "data", ["val"]), tmp_path / "masks"
    bare = shutil.copytree(labelled, tmp_path / "bare", ignore=shutil.ignore_patterns("label"))
    assert command("predict", bare, "-o", out, "--model", toy, "--split", "val").returncode == 0
    assert np.array_equal(cv2.imread(out / "0.png", cv2.IMREAD_UNCHANGED), (classes() > 0) * 255)
    assert roofdiff.evaluate(labelled, predictions=out, split="val").pixels.f1 == 1
    assert len(roofdiff.predict(bare / "val", out, model=toy, overwrite=True).files) == 2

    with pytest.raises(roofdiff.RoofdiffError, match="use roofdiff predict"):
        roofdiff.detect(bare / "val/A", bare / "val/B", model=toy)
    with pytest.raises(roofdiff.RoofdiffError, match="no finished run in this folder wrote"):
        roofdiff.predict(bare / "val", bare / "val/A", model=toy, overwrite=True)
    (bare / "val/B/1.png").unlink()
    with pytest.raises(roofdiff.RoofdiffError, match="lacks B/1"):
        roofdiff.predict(bare / "val", tmp_path / "other", model=toy)
