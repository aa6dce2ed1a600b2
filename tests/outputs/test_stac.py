import json

import pystac.validation
import pytest
import shapely
from affine import Affine
from support import ORIGIN, UTM, dates, save


@pytest.mark.parametrize(
    ("crs", "place", "parts"),
    [(UTM, ORIGIN, 1), ("EPSG:32660", Affine(0.5, 0, 833_900, 0, -0.5, 1000), 2)],
)
def test_the_item_is_valid_also_across_180_degrees(detect, tmp_path, crs, place, parts):
    paths = [save(tmp_path / f"{i}.tif", image, place, crs) for i, image in enumerate(dates())]
    run = detect(*paths, dates=("2019-05-01", "2024-06-30"))
    item = json.loads((run.folder / "item.json").read_text())
    assert pystac.validation.validate_dict(item)  # against the schemas that pystac ships
    assert item["properties"]["start_datetime"].startswith("2019-05-01")
    assert all((run.folder / asset["href"]).exists() for asset in item["assets"].values())
    footprint = shapely.geometry.shape(item["geometry"])
    assert (shapely.get_num_geometries(footprint), footprint.area < 1e-5) == (parts, True)
    assert (item["bbox"][0] > item["bbox"][2]) == (parts == 2)


def test_without_dates_there_is_no_item(pair, detect):
    assert not (detect(*pair).folder / "item.json").exists()
