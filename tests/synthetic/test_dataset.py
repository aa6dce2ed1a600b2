import pytest

import roofdiff
from roofdiff.synthetic import dataset


def test_the_demos_dataset_is_clean_and_its_labels_lie_on_the_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "SPLIT_BY_SEED", {3: "train", 5: "test"})
    folder = roofdiff.demo(tmp_path, dataset=True).dataset
    assert folder == tmp_path / "dataset"
    facts = roofdiff.inspect_dataset(folder)
    assert [split["pairs"] for split in facts["splits"].values()] == [9, 9]
    assert (facts["bad_files"], facts["leaks"]) == ([], [])
    assert roofdiff.evaluate(folder).pixels.f1 > 0.7


def test_it_never_replaces_a_users_dataset(tmp_path):
    (tmp_path / "train").mkdir()
    with pytest.raises(roofdiff.RoofdiffError, match="no finished run in this folder wrote"):
        dataset.write_dataset(tmp_path, True, roofdiff.Reporter())
