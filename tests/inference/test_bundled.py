"""The real model on drawn imagery: this tests the plumbing, and is no evidence of accuracy."""

import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from support import Run, ground, save

import roofdiff
from roofdiff.api.demo import RECORDS, SEED
from roofdiff.inference.float16 import as_float16
from roofdiff.inference.model import BUNDLED, Model
from roofdiff.kinds import CODES
from roofdiff.scoring.counts import count_objects
from roofdiff.synthetic.painting import roofs_of
from roofdiff.synthetic.town import plan_town


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return roofdiff.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def drawn(demo):
    return [demo.detection.folder / name for name in ("drawn-before.tif", "drawn-after.tif")]


def test_the_demo_finds_what_it_drew(demo):
    assert all(counts.tp >= 5 and counts.fp == 0 for counts in demo.scores.values())
    found, town = Run(demo.detection.folder).raster(), plan_town(SEED)
    houses = replace(town, houses=[house for house in town.houses if house.fate != "extended"])
    for kind in demo.scores:
        assert count_objects(found == CODES[kind], roofs_of(houses, kind)).fn == 0
    assert demo.scores["new"].fn <= 1  # of its small additions
    assert "synthetic" in (demo.detection.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("model", ["default", "open"])
def test_the_demos_footprint_layer_can_be_checked_as_the_guide_says(demo, drawn, detect, model):
    records = demo.detection.folder / RECORDS
    counts = detect(records, drawn[1], parcels=records, model=model).record["counts"]
    for kind, score in demo.scores.items():
        assert counts[kind] == pytest.approx(score.tp + score.fn, abs=2)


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
    model, _ = roofdiff.models()["models"]
    assert (model["name"], model["precision"]) == ("default", "int8")
    assert "research and evaluation only" in model["terms"]
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 30e6


def test_the_open_model_names_open_data_alone_and_runs(drawn, detect):
    model = Model.load("open").description
    assert all(re.search("CC BY|ODbL|CC0", credit) and "NC" not in credit for credit in model.data)
    assert "research" not in model.terms
    assert detect(*drawn, model="open").record["counts"]["new"]


def test_a_run_stores_the_roofs_and_traces_them_again_with_no_network(demo, drawn, detect):
    run = detect(*drawn, model="default")
    roofs, found = run.raster("roofs.tif") >= 50, run.raster()
    assert (roofs[1] & ~roofs[0])[found == 1].mean() > 0.7
    assert (roofs[0] & ~roofs[1])[found == 2].mean() > 0.7
    assert set(run.layer()["scope"]) == {"whole", "part"}
    again = detect(*drawn, run.folder, model="default", min_area=11, overwrite=True)
    assert again.record["blocks_computed"] == 0
    assert np.array_equal(again.raster(), found)


def test_a_cloud_is_not_assessed_and_a_white_warehouse_is(drawn, detect, tmp_path):
    with rasterio.open(drawn[1]) as file:
        image = file.read().transpose(1, 2, 0)
    rows, columns = np.indices(image.shape[:2])
    opacity = ((170 - np.hypot(rows - 300, columns - 300)) / 30).clip(0, 1)[..., None]
    white = 225 + ground(image.shape[:2])[..., :1] / 8
    clouded = (image + (white - image) * opacity).astype(np.uint8)
    clouded[600:720, 500:700] = 235 + 10 * (columns[600:720, 500:700, None] // 3 % 2)
    run = detect(drawn[0], save(tmp_path / "a.tif", clouded), model="default")
    assert (run.raster()[opacity[..., 0] == 1] == 255).mean() > 0.95
    assert not (run.raster()[600:720, 500:700] == 255).any()
    assert (run.raster()[600:720, 500:700] == 1).mean() > 0.5
