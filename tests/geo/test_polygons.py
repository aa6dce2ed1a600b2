"""The right layer and field are taken from a user's file, or the choices are listed."""

import json
import shutil
import zipfile

import pytest
import shapely
from support import box_on_map, save_layer

from roofdiff import RoofdiffError
from roofdiff.geo.grid import reproject

WEST, EAST = box_on_map((0, 0, 256, 160)), box_on_map((0, 160, 256, 160))
NAMES = ["Größe 1", "Größe 2"]


def parcels_of(run):
    return list(dict.fromkeys(run.layer()["parcel"]))


def in_degrees(shape):
    return shapely.transform(shape, lambda points: reproject(points, "EPSG:32614", "EPSG:4326"))


def geojson(path, features, encoding="utf-8"):
    listed = [{"type": "Feature", "properties": {}} | feature for feature in features]
    text = json.dumps({"type": "FeatureCollection", "features": listed}, ensure_ascii=False)
    path.write_text(text, encoding)
    return path


def halves(**columns):
    for index, shape in enumerate((WEST, EAST)):
        yield {"geometry": in_degrees(shape).__geo_interface__} | {
            k: v[index] for k, v in columns.items()
        }


def kml(path):
    rings = (shapely.get_coordinates(in_degrees(shape)) for shape in (WEST, EAST))
    folders = "".join(
        f"""<Folder><name>{name}</name><Placemark><name>{name}</name><Polygon><outerBoundaryIs>
        <LinearRing><coordinates>{" ".join(f"{x},{y}" for x, y in ring)}</coordinates></LinearRing>
        </outerBoundaryIs></Polygon></Placemark></Folder>"""
        for name, ring in zip(("west", "east"), rings, strict=True)
    )
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    )
    return path


@pytest.mark.parametrize(("name", "driver"), [("a.gpkg", "GPKG"), ("a.gdb", "OpenFileGDB")])
def test_parcels_are_found_among_a_countys_layers(pair, detect, tmp_path, name, driver):
    path = tmp_path / name
    save_layer(path, [WEST | EAST], {"id": ["ward 1"]}, layer="wards", driver=driver)
    for layer in ("footprints", "tax_parcels"):
        fields = {"apn": [f"{layer} {n}" for n in (1, 2)]}
        save_layer(path, [WEST, EAST], fields, layer=layer, driver=driver, append=True)
    run = detect(*pair, parcels=path)
    assert parcels_of(run) == ["tax_parcels 1", "tax_parcels 2"]
    assert (
        f"Parcels are from layer tax_parcels of {name}, identified by apn." in run.record["notes"]
    )
    archive = shutil.make_archive(tmp_path / "county", "zip", tmp_path, name)
    assert parcels_of(detect(*pair, parcels=archive)) == parcels_of(run)
    assert parcels_of(detect(*pair, parcels=f"{path}|layername=wards")) == ["ward 1"]
    with pytest.raises(RoofdiffError, match=r"several layers.*footprints.*layername="):
        detect(*pair, aoi=path)


def test_two_layers_that_fit_are_listed(pair, detect, tmp_path):
    for year in (2019, 2024):
        path = save_layer(tmp_path / "a.gpkg", [WEST], {"apn": ["1"]}, layer=f"parcels_{year}")
    with pytest.raises(RoofdiffError, match="parcels_2019, parcels_2024"):
        detect(*pair, parcels=path)


def test_the_identifier_may_be_a_key_and_must_tell_parcels_apart(pair, detect, tmp_path):
    fields, key = {"parcel_id": [71, 72], "zoning": ["R1", "R2"]}, {"FID": "parcel_id"}
    keyed = save_layer(tmp_path / "a.gpkg", [WEST, EAST], fields, layer_options=key)
    numbered = geojson(tmp_path / "a.geojson", halves(id=[71, 72], properties=[{"zone": "R1"}] * 2))
    for path in (keyed, numbered):
        assert parcels_of(detect(*pair, parcels=path)) == ["71", "72"]
    assert (
        parcels_of(detect(*pair, parcels=f"{kml(tmp_path / 'a.kml')}|layername=west"))[0] == "west"
    )
    with pytest.raises(RoofdiffError, match="as a unique parcel ID"):
        detect(*pair, parcels=save_layer(tmp_path / "b.gpkg", [WEST, EAST], {"zone": ["R1"] * 2}))


def test_every_folder_of_a_kml_is_part_of_the_area(pair, detect, tmp_path):
    assert sum(detect(*pair, aoi=kml(tmp_path / "a.kml")).record["counts"].values()) == 4


def test_a_zipped_shapefile_with_no_stated_encoding_in_the_home_folder(
    pair, detect, tmp_path, monkeypatch
):
    save_layer(tmp_path / "lots.shp", [WEST, EAST], {"apn": NAMES}, encoding="UTF-8")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for ending in ("shp", "shx", "dbf", "prj"):
            archive.write(tmp_path / f"lots.{ending}", f"county/lots.{ending}")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert parcels_of(detect(*pair, parcels="~/a.zip", aoi="~/a.zip")) == NAMES


@pytest.mark.filterwarnings("ignore::RuntimeWarning:pyogrio")
def test_text_and_shapes_that_cannot_be_read_are_named(pair, detect, tmp_path):
    features = list(halves(properties=[{"apn": name} for name in NAMES]))
    with pytest.raises(RoofdiffError, match="not UTF-8"):
        detect(*pair, parcels=geojson(tmp_path / "a.geojson", features, "latin-1"))
    features[1]["geometry"] = {"type": "Polygon", "coordinates": "here"}
    with pytest.raises(RoofdiffError, match=r"feature 1 .* malformed"):
        detect(*pair, aoi=(broken := geojson(tmp_path / "b.geojson", features)))
    assert "1 parcel(s) have no usable geometry" in str(
        detect(*pair, parcels=broken).record["notes"]
    )
