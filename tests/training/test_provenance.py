from types import SimpleNamespace

import pytest
from support import save_dataset, save_pair

from roofdiff import Reporter
from roofdiff.inference.model import Model
from roofdiff.training.data.corpus import gather, list_folders
from roofdiff.training.hardware import Hardware
from roofdiff.training.provenance import provenance, terms_of
from roofdiff.training.recipe import Folder, Recipe, load_recipe

MINE = SimpleNamespace(name="mine", folder=Folder(path="."), train=[0])
UNKNOWN = "The terms of its training data (mine) apply."


def test_terms_never_cover_data_that_they_were_not_written_for(tmp_path):
    recipe, parent = load_recipe("open", {}), Model.load("open").description
    listed = SimpleNamespace(name="listed", folder=recipe.folders[0], train=[0])
    same = parent.model_copy(update={"terms": recipe.terms})
    assert terms_of(recipe, [listed], same) == recipe.terms
    assert terms_of(recipe, [listed, MINE], None) == f"{UNKNOWN} {recipe.terms}"
    assert terms_of(Recipe(terms="CC0."), [MINE], None) == "CC0."
    tuned = terms_of(Recipe(), [MINE], parent)
    assert tuned.startswith(UNKNOWN)
    assert tuned.endswith(f'started from also apply: "{parent.terms}"')

    (path := tmp_path / "r.toml").write_text('extends = "open"\nfolders = [{ path = "." }]')
    assert terms_of(load_recipe(path, {}), [MINE], None) == UNKNOWN


@pytest.mark.parametrize("edited", [False, True])
def test_the_hash_of_the_data_follows_its_pixels_and_not_its_names(tmp_path, edited):
    def digest(folder):
        subsets = gather(list_folders([folder], recipe := Recipe()), recipe, Reporter())
        return provenance(recipe, subsets, None, Hardware("cpu"))["data_sha256"]

    before = digest(data := save_dataset(tmp_path / "data", pairs=2))
    for file in data.glob("train/*/0.png"):
        file.rename(file.with_stem("last"))
    if edited:
        save_pair(data / "train", "last", 99)
    assert (digest(data.rename(tmp_path / "moved")) != before) == edited
