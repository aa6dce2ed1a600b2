"""Every footprint gets a finding, and a layer is moved or refused only on evidence."""

import numpy as np
import onnx
import pytest
import shapely
from support import CLOUD, box_on_map, built, command, decide, ground, save, save_layer
from town import (
    ADDITION,
    EXPECTED,
    GONE,
    SHAPE,
    STANDING,
    UNLISTED,
    accept_all,
    changes,
    exported,
    fields,
    findings,
    footprints,
    image,
    number_of,
    reviewing,
    rings,
    shown,
    walls,
)  # fmt: skip

import roofdiff
from roofdiff import RoofdiffError
from roofdiff.inference.description import TASK_KEYS
from roofdiff.reviewing.queries import Filter
from roofdiff.runs.folder import SavedRun


def test_each_footprint_has_a_finding_and_only_a_seen_roof_is_dated(layer, toy, detect, tmp_path):
    picture = built(image(UNLISTED, ADDITION), [(75, 100, 50, 60)], CLOUD)
    picture[140:200, 300:] = 0
    later = save(tmp_path / "a.tif", picture, nodata=0)
    run = detect(layer, later, dates=(2019, 2024))
    special = {"0000": "extended", "0005": "hidden", "0011": "not assessed", "0015": "gone"}
    assert findings(run) == dict.fromkeys(fields()["bldg_id"], "standing") | special | {
        "0016": "hidden"
    }
    updated = exported(run, tmp_path / "out").layer("footprints")
    assert list(updated["bldg_id"][updated["last_seen"] == "2019"]) == [
        "0005",
        "0011",
        "0015",
        "0016",
    ]
    line = "12 standing, 1 extended, 1 gone, 2 hidden, 1 not assessed; 1 building not in the layer"
    assert line in (run.folder / "report.html").read_text("utf-8")
    summary = command("detect", layer, later, "-o", tmp_path / "cli", "--model", toy).stdout
    assert summary.startswith(f"Footprints: {line}.")


def test_findings_follow_the_review_and_its_undoing(later, layer, detect):
    run = detect(layer, later)
    before = findings(run)
    with reviewing(run) as edit:
        for label in ("0000", "0015"):
            edit("decide", buildings=[shown(run, number_of(run, label))], status="rejected")
        edit("draw", rings=rings(STANDING[3]), change="demolished")
        reviewed = before | {"0000": "standing", "0015": "standing"}
        assert findings(run) == reviewed | {"0003": "gone"}
        edit("undo")
        assert findings(run) == reviewed


def test_a_model_with_no_network_for_layers_uses_the_general_rule(
    later, layer, toy, detect, tmp_path
):
    model = onnx.load(toy)
    kept = {one.key: one.value for one in model.metadata_props if one.key != TASK_KEYS["layer"]}
    onnx.helper.set_model_props(model, kept)
    onnx.save(model, path := tmp_path / "released.onnx")
    # That rule cannot see trees.
    assert changes(detect(layer, later, model=path)) == sorted(
        [*EXPECTED, ("demolished", "whole", "0016")], key=str
    )


def test_a_layer_that_covers_part_of_the_imagery_asks_for_an_area(later, detect, tmp_path):
    part, folder = save_layer(tmp_path / "a.gpkg", footprints()[:4]), tmp_path / "out"
    with pytest.raises(RoofdiffError, match=r"9 of the 14 roofs lie outside .* `aoi`"):
        detect(part, later, folder)
    run = detect(part, later, folder, aoi=box_on_map((-10, -10, 500, 500)))
    assert run.record["blocks_computed"] == 0
    assert any("9 of the 14 roofs lie outside" in note for note in run.record["notes"])


def test_a_few_footprints_do_not_slide_onto_their_neighbours(detect, tmp_path):
    row = [(100, 20 + 60 * n, 24, 32) for n in range(6)]
    later = save(tmp_path / "a.tif", built(ground(SHAPE), row))
    run = detect(save_layer(tmp_path / "a.gpkg", [walls(box, (0, -24)) for box in row]), later)
    assert run.record["counts"] == {"new": 6, "demolished": 6, "changed": 0}
    assert any("were not aligned" in note for note in run.record["notes"])


def test_a_layer_that_fits_poorly_but_stands_is_not_refused(detect, tmp_path):
    """Roofs of towers are far larger than their footprints."""
    towers = [(20 + 80 * (n // 4), 20 + 100 * (n % 4), 60, 60) for n in range(16)]
    bases = [
        box_on_map((row + 9 * (n % 5), column + 13 * (n % 4), 12, 12))
        for n, (row, column, *_) in enumerate(towers)
    ]
    run = detect(
        save_layer(tmp_path / "a.gpkg", bases),
        save(tmp_path / "a.tif", built(ground(SHAPE), towers)),
    )
    assert run.record["registration"]["outcome"] == "unreliable"
    assert run.record["counts"]["demolished"] == 0


@pytest.mark.parametrize("fits", ["earlier", "later"])
def test_with_two_images_the_layer_is_fitted_to_the_one_that_it_matches(detect, tmp_path, fits):
    images = [save(tmp_path / "empty.tif", ground(SHAPE)), save(tmp_path / "built.tif", image())]
    layer = save_layer(tmp_path / "a.gpkg", footprints((6, 3))[:15], fields(15))
    run = detect(*images[:: 1 if fits == "later" else -1], footprints=layer)
    assert run.record["footprints"]["offset"]["median_m"] == pytest.approx(np.hypot(6, 3), abs=0.6)
    assert set(findings(run).values()) == {"standing" if fits == "later" else "gone"}


def test_new_footprints_line_up_with_a_layer_that_fits_the_later_image(detect, tmp_path):
    before = save(tmp_path / "a.tif", np.roll(image(), 5, axis=1))
    layer = save_layer(tmp_path / "a.gpkg", footprints((0, 0))[:15], fields(15))
    run = detect(before, save(tmp_path / "b.tif", image(UNLISTED)), footprints=layer, min_area=100)
    accept_all(run)
    added = exported(run, tmp_path / "out").layer("footprints")["geometry"][-1]
    assert shapely.hausdorff_distance(added, box_on_map(UNLISTED)) < 0.3


def test_buildings_that_the_layer_lists_already_are_counted_apart(toy, detect, tmp_path):
    before, after = (
        save(tmp_path / "a.tif", image()),
        save(tmp_path / "b.tif", image(UNLISTED, GONE)),
    )
    layer = save_layer(tmp_path / "a.gpkg", footprints(), fields())
    lots = save_layer(tmp_path / "lots.gpkg", [box_on_map((290, 40, 60, 230))], {"apn": ["1"]})
    run = detect(before, after, footprints=layer, parcels=lots)
    facts, lot = run.record["footprints"], run.layer("parcels")
    assert (facts["unlisted"], facts["already_listed"], facts["already_listed_m2"]) == (1, 1, 192)
    assert (lot["new"][0], lot["already_listed"][0], lot["net_m2"][0]) == (2, 1, 192)
    with SavedRun.open(run.folder).layers() as layers:
        assert Filter(listed="yes").numbers(layers) == [number_of(run, "0015")]
    decide(run.folder, {n: {"status": "accepted"} for n in (1, 2)})
    result = roofdiff.export(run.folder, tmp_path / "out")
    assert "The layer already lists 1 of the new buildings (192 m²)" in result.notes[1]
    assert "with 1 accepted change" in " ".join(result.notes)


def test_a_footprint_that_neither_image_shows_is_gone_without_a_change(later, layer, detect):
    run = detect(later, later, footprints=layer)
    assert (changes(run), findings(run)["0015"], findings(run)["0016"]) == ([], "gone", "hidden")


def test_a_rerun_with_another_layer_or_none_links_decisions_afresh(layer, detect, tmp_path):
    images = save(tmp_path / "a.tif", image(GONE)), save(tmp_path / "b.tif", image(UNLISTED))
    run = detect(*images, footprints=layer)
    decide(run.folder, {number_of(run, "0015"): {"status": "rejected"}})
    reordered = save_layer(tmp_path / "b.gpkg", footprints()[::-1], fields())
    for footprint, given in (("0001", reordered), (None, None)):
        again = detect(*images, run.folder, footprints=given, overwrite=True)
        assert changes(again) == [("demolished", "whole", footprint), ("new", "whole", None)]


def test_a_cloud_beside_a_new_roof_is_no_part_of_it(layer, detect, tmp_path):
    picture = built(image(UNLISTED), [(290, 92, 60, 60)], CLOUD)
    run = detect(layer, save(tmp_path / "a.tif", picture))
    assert run.record["areas_m2"]["new"] + run.record["areas_m2"]["changed"] == 24 * 28 / 4
