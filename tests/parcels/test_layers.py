import csv

import numpy as np
import pytest
from support import box_on_map, save_layer

from roofdiff import RoofdiffError

# The first two share the second building, and the first has more of it. No parcel holds the fourth.
LOTS = [box_on_map(box) for box in [(0, 0, 170, 130), (0, 130, 170, 190), (170, 0, 86, 150)]]


@pytest.mark.parametrize(
    ("name", "crs", "values"),
    [
        ("a.shp", "EPSG:2277", ["0012-Ö", "b", "=cmd|' /C calc'!A0"]),
        ("a.geojson", "EPSG:4326", ["1204-05-06", "1204-05-07", "1204-05-08"]),
        ("a.gpkg", "EPSG:3857", [2**53 + 1, None, 7]),
        ("a.shp", "EPSG:32614", [123456789012.0, 2.0, 3.5]),
    ],
)
def test_each_building_gets_its_parcel_with_the_identifier_intact(
    pair, detect, tmp_path, name, crs, values
):
    fields = {"owner": ["x"] * 3, "PARCEL_ID": values}
    run = detect(*pair, parcels=save_layer(tmp_path / name, LOTS, fields, crs))
    first, _, third = (str(value).removesuffix(".0") for value in values)
    assert list(run.layer()["parcel"]) == [first, first, third, None]
    with (run.folder / "parcels.csv").open(encoding="utf-8-sig") as file:
        table = {row.pop("parcel"): row for row in csv.DictReader(file)}
    assert set(table) == {"", first, "'" * third.startswith("=") + third}
    assert [table[first][key] for key in ("new", "new_m2", "building_ids")] == ["2", "384.0", "1 2"]


def test_an_unknown_identifier_or_place_is_refused_before_any_work(pair, detect, tmp_path):
    path = save_layer(tmp_path / "a.gpkg", LOTS, {"owner": ["x"] * 3, "flur": np.arange(3)})
    with pytest.raises(RoofdiffError, match=r"`parcel_field` .* owner, flur"):
        detect(*pair, parcels=path)
    assert list(detect(*pair, parcels=path, parcel_field="flur").layer()["parcel"][:3]) == [
        "0",
        "0",
        "2",
    ]
    far = save_layer(tmp_path / "far.gpkg", [box_on_map((9000, 0, 9, 9))], {"apn": ["1"]})
    with pytest.raises(RoofdiffError, match="no polygon where the images overlap"):
        detect(*pair, parcels=far)
