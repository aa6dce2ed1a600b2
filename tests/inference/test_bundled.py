"""The real model on drawn imagery: this tests the plumbing, and is no evidence of accuracy."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from support import Run

import roofdiff
from roofdiff.api.demo import IMAGES
from roofdiff.inference.float16 import as_float16
from roofdiff.inference.model import BUNDLED, Model


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return roofdiff.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def drawn(demo):
    return [demo.detection.folder / name for name in IMAGES]


def test_the_demo_finds_what_it_drew(demo):
    for counts in demo.scores.values():
        assert counts.tp >= 5
        assert (counts.fp, counts.fn) == (0, 0)
    assert "drawn" in (demo.detection.folder / "report.html").read_text("utf-8")


def test_swapping_the_dates_exchanges_the_bands_exactly(demo, drawn, detect):
    swapped = detect(*drawn[::-1], model="default").raster("probability.tif")
    assert np.array_equal(swapped[::-1], Run(demo.detection.folder).raster("probability.tif"))


def test_the_same_image_twice_has_no_buildings(drawn, detect):
    assert not detect(drawn[1], drawn[1], model="default").raster().any()


def test_blocks_leave_no_seams(demo, drawn, detect):
    run = detect(*drawn, model="default", block_size=256)
    assert (run.raster() == Run(demo.detection.folder).raster()).mean() >= 0.999
    assert run.record["counts"] == demo.detection.counts


def test_the_float16_model_for_gpus_agrees_with_int8(drawn):
    images = []
    for path in drawn:
        with rasterio.open(path) as file:
            images.append(file.read(window=((384, 768), (0, 384))).transpose(1, 2, 0).copy())
    model = Model.load("default")
    half = replace(model, graph=as_float16(model.graph))
    assert b"QuantizeLinear" not in half.graph.replace(b"_QuantizeLinear", b"")
    expected = model(*images).change > 0.5
    assert expected.mean() > 0.005
    assert ((half(*images).change > 0.5) != expected).sum() < 0.05 * expected.sum()


def test_the_bundle_is_int8_small_and_states_its_terms():
    (model,) = roofdiff.models()["models"]
    assert (model["name"], model["precision"]) == ("default", "int8")
    assert "Research and evaluation only" in model["terms"]
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 20e6
