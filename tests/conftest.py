import gc
import itertools

import pytest
import town
from hypothesis import settings
from support import Run, dates, save, save_layer, toy_model

import roofdiff

gc.set_threshold(100_000)  # exporting a network makes millions of objects
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return toy_model(tmp_path_factory.mktemp("model") / "toy.onnx")


@pytest.fixture
def pair(tmp_path):
    before, after = dates()
    return save(tmp_path / "before.tif", before), save(tmp_path / "after.tif", after)


@pytest.fixture
def detect(toy, tmp_path):
    """Runs the toy model, into a new folder unless one is given."""
    folders = (tmp_path / f"run{index}" for index in itertools.count())

    def run(before, after, output=None, **options):
        result = roofdiff.detect(before, after, output or next(folders), **{"model": toy} | options)
        files = Run(result.folder)
        files.record = result.record
        return files

    return run


@pytest.fixture
def later(tmp_path):
    """The town, with one building and one addition that its layer lacks."""
    return save(tmp_path / "2024.tif", town.image(town.UNLISTED, town.ADDITION))


@pytest.fixture
def layer(tmp_path):
    return save_layer(tmp_path / "layer.gpkg", town.footprints(), town.fields())
