"""Arrays, datasets, items and geometries give what files give."""

import json
import logging
import tempfile
from datetime import datetime

import geopandas
import numpy as np
import pystac
import pytest
import rasterio
import shapely
import xarray
from PIL import Image
from pyproj import CRS
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from support import NEW, ORIGIN, UTM, box_on_map, classes, command, dates, ground, save, save_tiles

import roofdiff
from roofdiff.imagery import stac


def labelled(image):
    x, y = (ORIGIN.c + np.arange(320) / 2 + 0.25, ORIGIN.f - np.arange(256) / 2 - 0.25)
    reference = xarray.DataArray(0, attrs={"crs_wkt": CRS(UTM).to_wkt()})
    coordinates = {"x": x, "y": y, "band": [1, 2, 3], "spatial_ref": reference}
    return xarray.DataArray(image, coordinates, ("y", "x", "band"))


def as_item(folder, image, separate):
    item = pystac.Item(
        "a", shapely.geometry.mapping(shapely.box(0, 0, 1, 1)), None, datetime.now(), {}
    )
    layers = dict(zip(("red", "green", "blue"), image.T.swapaxes(1, 2), strict=True))
    for key, pixels in (layers if separate else {"visual": image}).items():
        save(folder / f"{key}.tif", pixels)
        item.add_asset(key, pystac.Asset(f"./{key}.tif"))
    item.add_asset("thumbnail", pystac.Asset("./none.jpg"))
    item.set_self_href(str(folder / "item.json"))
    item.save_object(include_self_link=False)
    return item


FORMS = {
    "bands last": lambda image, _: image,
    "bands first": lambda image, _: image.transpose(2, 0, 1),
    "widened": lambda image, _: image + np.zeros(1, int),
    "xarray": lambda image, _: labelled(image),
    "xarray by name": lambda image, _: (
        labelled(image[..., ::-1]).assign_coords(band=["blue", "green", "red"]).to_dataset("band")
    ),
    "dataset": lambda image, folder: rasterio.open(save(folder / "a.tif", image)),
    "in memory": lambda image, folder: MemoryFile(save(folder / "a.tif", image).read_bytes()),
    "warped": lambda image, folder: WarpedVRT(rasterio.open(save(folder / "a.tif", image))),
    "xarray with long_name": lambda image, _: labelled(image[..., ::-1]).assign_attrs(
        long_name=("blue", "green", "red")
    ),
    "asset": lambda image, folder: as_item(folder, image, separate=False).assets["visual"],
    "palette": lambda image, _: Image.fromarray(image).quantize(),
    "list": lambda image, folder: list(save_tiles(folder, image, 200).iterdir()),
    "item": lambda image, folder: as_item(folder, image, separate=False),
    "item's file": lambda image, folder: as_item(folder, image, separate=False).get_self_href(),
    "item's file, with no ending": lambda image, folder: (
        as_item(folder, image, separate=False) and (folder / "item.json").rename(folder / "item")
    ),
    "item as JSON, by colour": lambda image, folder: [as_item(folder, image, True).to_dict()],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_buildings_of_the_files(detect, tmp_path, form):
    given = [FORMS[form](image, tmp_path / str(n)) for n, image in enumerate(dates())]
    run = detect(*(one.open() if isinstance(one, MemoryFile) else one for one in given))
    assert np.array_equal(run.raster(), classes())
    if not isinstance(given[0], np.ndarray | Image.Image):
        assert run.layer()["geometry"][0].equals(box_on_map(NEW[0]))
        assert run.layer()["crs"] == UTM


def test_masked_pixels_are_not_assessed(detect):
    before, after = dates()
    masked = np.ma.array(after, mask=False)
    masked[:100] = np.ma.masked
    assert (detect(before, masked).raster()[:100] == 255).all()


def test_with_no_folder_the_result_is_in_memory_alone(pair, toy, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(scratch)
    result = roofdiff.detect(*map(labelled, dates()), model=toy)
    assert (result.folder, result.files, list(scratch.iterdir())) == (None, [], [])
    assert list(result.buildings["change"]) == ["new", "new", "demolished", "new"]
    assert result.buildings.crs == UTM
    assert "3 new, 1 demolished" in result._repr_html_()
    assert len(roofdiff.footprints(pair[1], model=toy).buildings) == 4


def test_geometries_stand_for_layers(pair, detect):
    area = box_on_map((0, 0, 100, 150))
    frame = geopandas.GeoDataFrame({"apn": ["007"]}, geometry=[area], crs=UTM)
    for aoi in (area, frame.to_crs(2277), frame.to_crs(4326).geometry[0], frame.geometry):
        assert detect(*pair, aoi=aoi).record["counts"] == {"new": 1, "demolished": 0, "changed": 0}
    assert detect(*pair, parcels=frame).layer()["parcel"][0] == "007"
    layer = geopandas.GeoDataFrame(geometry=[box_on_map(box) for box in NEW], crs=UTM)
    assert detect(layer, pair[1]).record["counts"] == {"new": 1, "demolished": 0, "changed": 0}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"before": 3}, "`before`: cannot be a int"),
        ({"before": []}, "`before`: is empty"),
        ({"after": np.zeros((2, 3, 40, 40))}, "`after`: is an array of float64"),
        ({"after": np.zeros((40, 40, 40))}, "no band axis"),
        ({"aoi": [1, 2]}, "`aoi`: cannot be a list"),
        ({"dates": ("2019-13", 2024)}, "2019-13 is not a date"),
        ({"dates": (2024, "2023-12")}, "is later than"),
    ],
)
def test_anything_else_is_refused_by_name(pair, detect, options, cause):
    with pytest.raises(roofdiff.RoofdiffError, match=cause):
        detect(**{"before": pair[0], "after": pair[1]} | options)


def test_json_quiet_events_and_logging(pair, toy, detect, tmp_path, caplog):
    def run(name, *flags):
        return command("detect", *pair, "-o", tmp_path / name, "--model", toy, *flags)

    assert json.loads(run("a", "--json").stdout)["counts"]["new"] == 3
    assert (quiet := run("b", "--quiet")).stdout + quiet.stderr == ""
    events = list(map(json.loads, run("c", "--events").stderr.splitlines()))
    assert {"text": "Comparing images", "done": 6, "total": 6} in events
    with caplog.at_level(logging.INFO, "roofdiff"):
        detect(*pair)
    assert "Writing the files" in caplog.text


def cube(*days):
    images = dict(zip(("2019", "2024"), dates(), strict=True))
    stack = xarray.concat([labelled(images[day[:4]]) for day in days], "time")
    return stack.assign_coords(time=np.array(days, "datetime64[ns]"))


def test_a_time_axis_is_never_read_as_bands(detect):
    years = cube("2019-05-01", "2024-06-01", "2024-06-01")
    for given in (years, years.isel(band=0), years.to_dataset("band")):
        with pytest.raises(
            roofdiff.RoofdiffError, match="several acquisition times: 2019-05-01, 2024-06-01"
        ):
            detect(years[0], given)
    grey = years.isel(band=0).drop_vars("time")
    for given in (grey, grey.rename(time="year").assign_coords(year=[2019, 2022, 2024])):
        with pytest.raises(roofdiff.RoofdiffError, match="several acquisition times"):
            detect(years[0], given)
    assert np.array_equal(detect(years, years, dates=(2019, 2024)).raster(), classes())
    inputs = detect(years[0], years[1:]).record["inputs"]
    assert [image["date"] for image in inputs.values()] == ["2019-05-01", "2024-06-01"]


HOLE = (slice(50, 100), slice(190, 250))  # over a standing house


def with_hole(image, value, dtype):
    image = image.astype(dtype)
    image[HOLE] = value
    return image


def by_variable(image, _):
    bands = {
        name: labelled(with_hole(image, fill, np.uint16))[..., n]
        .drop_vars("band")
        .assign_attrs(nodata=fill)
        for n, (name, fill) in enumerate({"red": 999, "green": 998, "blue": 997}.items())
    }
    return xarray.Dataset(bands).reset_coords("spatial_ref")


HOLES = {
    "RGBA": lambda image, _: with_hole(np.dstack([image, 255 + 0 * image[..., 0]]), 0, np.uint8),
    "int16": lambda image, _: labelled(with_hole(image, -9999, np.int16)).assign_attrs(
        nodata=-9999
    ),
    "variables": by_variable,
    "open_dataset": lambda image, folder: xarray.open_dataset(
        save(folder / "a.tif", with_hole(image, 7, np.uint8), nodata=7), engine="rasterio"
    ),
}


@pytest.mark.parametrize("form", HOLES)
def test_what_an_array_marks_as_missing_is_no_demolition(detect, pair, tmp_path, form):
    run, expected = detect(pair[0], HOLES[form](dates()[1], tmp_path)), classes()
    expected[HOLE] = 255
    assert np.array_equal(run.raster(), expected)
    assert form == "RGBA" or "no CRS" not in str(run.record["notes"])


def dated(folder, image, year, **asset):
    href = save(folder / f"{year}.tif", image).as_uri()
    properties = {"datetime": f"{year}-06-01T00:00:00Z"}
    return {"id": str(year), "properties": properties, "assets": {"image": {"href": href} | asset}}


def test_the_dates_of_items_choose_among_them(detect, pair, tmp_path):
    items = [dated(tmp_path, ground(seed=1), 2018), dated(tmp_path, dates()[1], 2022)]
    search = {"type": "FeatureCollection", "features": items}
    with pytest.raises(roofdiff.RoofdiffError, match=r"different images.*2018\.tif.*2022\.tif"):
        detect(pair[0], search)
    assert np.array_equal(detect(pair[0], search, dates=(2018, 2022)).raster(), classes())
    with pytest.raises(roofdiff.RoofdiffError, match="2022-06-01, not 2024"):
        detect(pair[0], search, dates=(2018, 2024))
    assert detect(pair[0], items[1]).record["inputs"]["after"]["date"] == "2022-06-01"


@pytest.mark.parametrize(
    ("key", "name"), [("eo:bands", "common_name"), ("bands", "eo:common_name")]
)
def test_an_item_names_its_bands(detect, pair, tmp_path, key, name):
    bands = [{"name": "b", name: colour} for colour in ("nir", "blue", "green", "red")]
    run = detect(pair[0], dated(tmp_path, dates()[1][..., [1, 2, 1, 0]], 2022, **{key: bands}))
    assert np.array_equal(run.raster(), classes())
    assert "has moved" not in str(roofdiff.export(run.folder, tmp_path / "out").notes)


@pytest.mark.parametrize(
    ("item", "href", "expected"),
    [
        ("s3://bucket/2024/item.json", "./a.tif", "s3://bucket/2024/a.tif"),
        ("https://host/a/b/item.json?key=1", "../a.tif", "https://host/a/a.tif"),
        ("file:///data/my%20items/item.json", "a.tif", "/data/my items/a.tif"),
    ],
)
def test_relative_hrefs_follow_their_item(tmp_path, item, href, expected):
    given = {"links": [{"rel": "self", "href": item}], "assets": {"image": {"href": href}}}
    assert stac.image_of(given, tmp_path) == expected
