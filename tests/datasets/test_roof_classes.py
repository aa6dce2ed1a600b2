import numpy as np
import pytest
from support import save_dataset, save_plain

from roofdiff import RoofdiffError
from roofdiff.datasets.dataset import Dataset

UNKNOWN = 255


def graded(folder, grades):
    save_dataset(folder, ["train"], pairs=1)
    save_plain(folder / "train" / "damage" / "0.png", np.resize(np.uint8(grades), (256, 320)))
    return Dataset.open(folder).pairs("train")[0].read_label()


def test_grades_give_demolition_roofs_and_unknown_ground(tmp_path):
    label = graded(tmp_path, range(6))
    assert label.classes[0, :6].tolist() == [0, 0, 0, UNKNOWN, 2, UNKNOWN]
    assert label.roofs[:, 0, :6].tolist() == [[0, 1, 1, 1, 1, 1], [0, 1, 1, UNKNOWN, 0, UNKNOWN]]


def test_other_values_are_no_grades(tmp_path):
    with pytest.raises(RoofdiffError, match=r"not a mask of damage grades: it holds \[0, 255\]"):
        graded(tmp_path, [0, 255])
