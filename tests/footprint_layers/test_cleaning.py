"""A published layer has sites, copies, parts and razed buildings, and may cover too little."""

import pytest
import shapely
from shapely.affinity import translate
from support import box_on_map, built, ground, save, save_layer
from town import (
    EXPECTED,
    GONE,
    OFFSET,
    STANDING,
    accept_all,
    changes,
    exported,
    fields,
    findings,
    footprints,
    image,
    walls,
)

from roofdiff import RoofdiffError


def layer_with(folder, *shapes, **columns):
    both = fields(17 + len(shapes), floors=None) | columns
    return save_layer(folder / "published.gpkg", [*footprints(), *shapes], both)


@pytest.mark.parametrize(
    ("site", "note"),
    [
        ((5, 5, 380, 280), "sites around other footprints"),
        ((-900, -900, 2500, 2500), "sites around other footprints"),
        ((275, 30, 80, 110), "open ground around roofs"),  # around the unlisted house alone
        ((8, 105, 52, 56), "open ground around roofs"),  # around one listed house
    ],
)
def test_a_site_is_left_out_and_hides_no_house(later, detect, tmp_path, site, note):
    run = detect(layer_with(tmp_path, walls(site)), later)
    assert changes(run) == EXPECTED
    assert "0017" not in findings(run)
    assert any(one.endswith(note + ".") and ": 1 polygon" in one for one in run.record["notes"])
    accept_all(run)
    assert "0017" in exported(run, tmp_path / "out").layer("footprints")["bldg_id"]


def test_a_hall_with_two_towers_is_no_site(detect, tmp_path):
    hall, towers = (280, 20, 70, 150), [(300, 40, 20, 20), (300, 120, 20, 20)]
    layer = layer_with(tmp_path, *map(walls, (hall, *towers)))
    run = detect(layer, save(tmp_path / "a.tif", image(hall)))
    assert changes(run) == EXPECTED[:1]
    assert (findings(run)["0017"], len(findings(run))) == ("standing", 18)


def test_parcels_are_refused_as_footprints(later, detect, tmp_path):
    lots = [box_on_map(box).buffer(6, join_style="mitre") for box in STANDING]
    with pytest.raises(RoofdiffError, match=r"not a layer of buildings.*`parcels`"):
        detect(save_layer(tmp_path / "lots.gpkg", lots), later)


ROW, COLUMN = GONE[:2]
DUPLICATES = {
    "exact": [walls(GONE)],
    "near": [translate(walls(GONE), 0.6, 0.4), translate(walls(GONE), 1e-8)],
    "parts": [walls((ROW, COLUMN, 24, 12)), walls((ROW, COLUMN + 10, 24, 22))],
    "a porch": [walls((ROW, COLUMN, 10, 10))],
}


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("kind", DUPLICATES)
def test_one_building_is_one_change_that_names_all_its_features(detect, tmp_path, kind, earlier):
    layer = layer_with(tmp_path, *DUPLICATES[kind], walls(STANDING[1]))
    after = save(tmp_path / "b.tif", image())
    if earlier:
        run = detect(save(tmp_path / "a.tif", image(GONE)), after, footprints=layer)
    else:
        run = detect(layer, after, dates=(2019, 2024))
    assert (run.record["counts"]["demolished"], len(findings(run))) == (1, 17)
    assert run.record["areas_m2"]["demolished"] == pytest.approx(165, abs=1)
    accept_all(run)
    updated = exported(run, tmp_path / "out").layer("footprints")
    assert not shapely.intersects(updated["geometry"], walls(GONE)).any()
    assert len(updated["geometry"]) == 17
    assert earlier or updated["last_seen"][-1] == "2024"


def test_a_building_that_the_layer_marks_as_razed_is_not_demolished_again(later, detect, tmp_path):
    status = ["Pand in gebruik"] * 15 + ["Pand gesloopt", "Pand in gebruik"]
    run = detect(layer_with(tmp_path, status=status), later)
    assert changes(run) == EXPECTED[1:]
    assert "1 polygon(s) whose status says" in str(run.record["notes"])


def test_an_area_that_openstreetmap_tags_as_no_building_is_left_out(later, detect, tmp_path):
    car_park = walls((275, 150, 30, 40))
    tags = {"building": ["yes"] * 16 + ["", ""], "amenity": ["school"] + [""] * 16 + ["parking"]}
    run = detect(layer_with(tmp_path, car_park, **tags), later)
    assert (changes(run), len(findings(run))) == (EXPECTED, 17)
    assert "1 polygon(s) whose tags say" in str(run.record["notes"])


VILLAGE = [(20 + 90 * row, 20 + 100 * column, 24, 32) for row in range(6) for column in range(5)]


def test_a_dense_new_estate_at_the_edge_is_no_gap_in_the_layer(detect, tmp_path):
    estate = [(150 + 34 * row, 500 + 36 * column, 20, 24) for row in range(6) for column in (0, 1)]
    after = save(tmp_path / "a.tif", built(ground((520, 600)), VILLAGE + estate))
    run = detect(save_layer(tmp_path / "a.gpkg", [walls(box, OFFSET) for box in VILLAGE]), after)
    assert run.record["counts"]["new"] == 12
    assert "12 of the 42 roofs lie outside" in str(run.record["notes"])


def test_two_images_with_half_a_layer_get_a_note(detect, tmp_path):
    land = ground((520, 600))
    before, after = (save(tmp_path / f"{n}.tif", built(land, VILLAGE[:n])) for n in (29, 30))
    layer = save_layer(tmp_path / "a.gpkg", list(map(walls, VILLAGE[:15])))
    notes = detect(before, after, footprints=layer).record["notes"]
    assert any("of the imagery, with 1 of the 1 changes, lies outside" in note for note in notes)
