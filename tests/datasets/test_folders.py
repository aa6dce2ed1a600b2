import pytest
from support import save_dataset

from roofdiff import RoofdiffError
from roofdiff.datasets.folders import find_pairs, find_splits


@pytest.mark.parametrize(
    "names", [("A", "B", "OUT"), ("T1", "t2", "Label"), ("before", "after", "mask")]
)
def test_usual_layouts_are_found(tmp_path, names):
    save_dataset(tmp_path, ["Train", "valid"], names)
    (tmp_path / "Train" / names[0] / "Thumbs.db").touch()
    (tmp_path / "Train" / names[0] / "._0.png").touch()
    splits = find_splits(tmp_path)
    assert list(splits) == ["train", "val"]
    pairs = find_pairs(splits["train"])
    assert [pair.name for pair in pairs] == ["0", "1"]
    assert (pairs[0].before.parent.name, pairs[0].after.parent.name) == names[:2]


def test_lists_of_names_give_the_splits(tmp_path):
    save_dataset(tmp_path, ["."], pairs=3)
    (tmp_path / "list").mkdir()
    (tmp_path / "list" / "test.txt").write_bytes(b"\xef\xbb\xbf2.png\r\n0\r\n\r\n")
    assert [pair.name for pair in find_pairs(find_splits(tmp_path)["test"])] == ["2", "0"]


def test_every_missing_file_is_named(tmp_path):
    save_dataset(tmp_path, ["."])
    (tmp_path / "B" / "0.png").unlink()
    (tmp_path / "label" / "1.png").unlink()
    with pytest.raises(RoofdiffError, match="lacks B/0, label/1"):
        find_pairs(tmp_path)
