"""A layer gives the same result in every form in which it is published."""

import gzip
import json
import struct
import sys
import zipfile

import geopandas
import numpy as np
import pytest
import shapely
from support import UTM, box_on_map, save_layer
from town import EXPECTED, accept_all, changes, exported, fields, footprints, query, save_wkb

from roofdiff import RoofdiffError
from roofdiff.geo.grid import reproject

IDS = fields()["bldg_id"]
DEGREES = shapely.transform(footprints(), lambda points: reproject(points, UTM, "EPSG:4326"))
FEATURES = [
    {"type": "Feature", "properties": {"bldg_id": name}, "geometry": shape.__geo_interface__}
    for name, shape in zip(IDS, DEGREES, strict=True)
]
LINES = "".join(json.dumps(feature) + "\n" for feature in FEATURES)


def table(shapes):
    rows = (f'{name},"{shape.wkt}"\n' for name, shape in zip(IDS, shapes, strict=True))
    return "bldg_id,geometry\n" + "".join(rows)


def text(path, content):
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
    return path


def collection(path, features, **members):
    return text(path, json.dumps({"type": "FeatureCollection", "features": features} | members))


def saved(name, crs=UTM, **options):
    return lambda f: save_layer(f / name, footprints(), fields(floors=None), crs, **options)


def zipped_gml(folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.write(saved("a.gml")(folder), "inspire/A.BU.building.gml")
        archive.writestr("readme.txt", "Terms of use")
    return folder / "a.zip"


def parquet(folder, shapes=DEGREES, ids=IDS):
    columns = {"bldg_id": ids, "names": [{"primary": "Hall", "rules": [1]}] * len(ids)}
    frame = geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=4326)
    frame.to_parquet(folder / "a.parquet", write_covering_bbox=True, row_group_size=10)
    return folder / "a.parquet"


def multipatch(folder):
    """A floor, a roof and a wall, in triangles."""

    def tin(shape):
        flat = shapely.get_parts(shapely.constrained_delaunay_triangles(shape))
        wall = shapely.Polygon([(*shape.bounds[:2], z) for z in (0, 3, 6)])
        faces = [*shapely.force_3d(flat, 0), *shapely.force_3d(flat, 6), wall]
        triangles = (struct.pack("<BI", 1, 1017) + face.wkb[5:] for face in faces)
        return struct.pack("<BII", 1, 1016, len(faces)) + b"".join(triangles)

    return save_wkb(folder / "a.gpkg", list(map(tin, footprints())), fields(floors=None))


def twin_columns(folder):
    tags = [{"fixme": "a"}, {"FIXME": "b"}, *[{}] * 15]
    features = [
        f | {"properties": f["properties"] | t} for f, t in zip(FEATURES, tags, strict=True)
    ]
    return collection(folder / "osm.geojson", features)


FORMS = {
    "GeoParquet": parquet,
    "lines of GeoJSON": lambda f: text(f / "a.geojsonl", LINES),
    "the same, as .csv.gz": lambda f: text(f / "a.csv.gz", LINES),
    "the same, unpacked": lambda f: text(f / "a.csv", LINES),
    "gzipped GeoJSON": lambda f: collection(f / "a.geojson.gz", FEATURES),
    "CSV with WKT": lambda f: text(f / "a.csv", table(DEGREES)),
    "gzipped CSV in a stated CRS": lambda f: (
        f"{text(f / 'a.csv.gz', table(footprints()))}|crs={UTM}"
    ),
    "MapInfo": saved("a.tab"),
    "SQLite": saved("a.sqlite", driver="SQLite"),
    "KMZ": saved("a.kmz", "EPSG:4326", driver="LIBKML"),
    "zipped GML": zipped_gml,
    "a folder with a Shapefile": lambda f: saved("a.shp")(f).parent,
    "multipatch": multipatch,
    "columns that differ in case": twin_columns,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning:pyogrio")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_changes_and_updated_layer(later, detect, tmp_path, form):
    (folder := tmp_path / "form").mkdir()
    run = detect(FORMS[form](folder), later)
    assert changes(run) == EXPECTED
    accept_all(run)
    updated = exported(run, tmp_path / "out").folder / "footprints.gpkg"
    ids = [name for (name,) in query(updated, "SELECT bldg_id FROM footprints")]
    assert ids[:-1] == [*IDS[:15], IDS[16]]


def test_a_drawing_of_closed_lines_needs_its_crs(later, detect, tmp_path):
    lines = shapely.boundary(footprints())
    path = save_layer(tmp_path / "a.dxf", lines, geometry_type="LineString")
    with pytest.raises(RoofdiffError, match=r"has no CRS.*\|crs="):
        detect(path, later)
    assert detect(f"{path}|crs={UTM}", later).record["counts"]["demolished"] == 1


@pytest.mark.parametrize("name", ["a.gpkg|layername=a", "a.shp", "a.geojson|geometrytype=Polygon"])
def test_a_filter_applies_to_footprints_and_parcels(later, detect, tmp_path, name):
    columns = {"id": IDS, "use": ["it's|x=1"] * 15 + ["ruin", "it's|x=1"]}
    save_layer(tmp_path / name.partition("|")[0], footprints(), columns)
    source = f"{tmp_path / name}|subset=\"use\" = 'it''s|x=1'"
    assert changes(detect(source, later)) == EXPECTED[1:]
    lots = f"{tmp_path / name}|subset=use = 'ruin'"
    run = detect(tmp_path / name, later, parcels=lots)
    for files in (run, exported(run, tmp_path / "out")):
        assert set(files.layer()["parcel"]) == {"0015", None}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("|where=floors > 1", r'"\|where" is not understood'),
        ("|subset=\"flors\" <> 'x'", "no field flors"),
        ("|subset=floors >", "filter floors > is not valid"),
        ("|subset=floors > 9", "no polygon that matches the filter"),
        ("|layerid=4", "has no layer 4"),
        ("|crs=EPSG:0", "is unknown"),
    ],
)
def test_an_option_that_cannot_be_honoured_stops_the_run(later, layer, detect, options, cause):
    with pytest.raises(RoofdiffError, match=cause):
        detect(f"{layer}{options}", later)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda p: collection(p, [FEATURES[0] | {"type": "feature"}, *FEATURES]), "misspelt"),
        (lambda p: collection(p, FEATURES, exceededTransferLimit=True), "server cut it off"),
        (lambda p: text(p, json.dumps({"type": "Point", "coordinates": [1, 2]})), "no polygon"),
        (lambda p: text(p, collection(p, FEATURES).read_text()[:900]), "cannot be read as a layer"),
        (lambda p: text(p.with_suffix(".parquet"), "PAR1 and no more"), "damaged"),
        (lambda p: p.mkdir() or parquet(p).parent, "not a single local file"),
    ],
)
def test_a_layer_that_cannot_be_read_whole_names_the_cause(later, detect, tmp_path, make, cause):
    with pytest.raises(RoofdiffError, match=cause):
        detect(make(tmp_path / "a.geojson"), later)


@pytest.mark.parametrize("role", ["footprints", "parcels"])
def test_text_in_another_encoding_is_named_in_any_column(pair, detect, tmp_path, role):
    shape = shapely.transform(
        box_on_map((0, 0, 256, 320)), lambda xy: reproject(xy, UTM, "EPSG:4326")
    )
    (path := tmp_path / "a.csv").write_text(f'id,owner,geometry\n1,Müller,"{shape}"\n', "cp1252")
    with pytest.raises(RoofdiffError, match=r"a\.csv.*not UTF-8"):
        detect(*pair, **{role: path})


def test_geoparquet_names_its_extra(later, detect, tmp_path, monkeypatch):
    path = parquet(tmp_path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "roofdiff.geo.geoparquet", raising=False)
    with pytest.raises(RoofdiffError, match=r"\[parquet\]"):
        detect(path, later)


@pytest.mark.parametrize("kind", ["shp", "parquet"])
def test_a_large_layer_is_read_around_the_imagery(later, detect, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("roofdiff.geo.layer_sources.MAX_WHOLE_FEATURES", 20)
    shapes = [*(box_on_map((9000, 50 * n, 20, 20)) for n in range(25)), *footprints()]
    ids = [*(f"new-{n}" for n in range(25)), *IDS]
    degrees = shapely.transform(shapes, lambda points: reproject(points, UTM, "EPSG:4326"))
    shapefile = save_layer(tmp_path / "a.shp", shapes, {"bldg_id": ids})
    run = detect(path := shapefile if kind == "shp" else parquet(tmp_path, degrees, ids), later)
    assert changes(run) == EXPECTED
    assert query(run.folder / "register.gpkg", "SELECT count(*) FROM footprints") == [(17,)]
    accept_all(run)
    updated = exported(run, tmp_path / "out").layer("footprints")["bldg_id"]
    assert np.array_equal(updated, [*ids[:40], ids[41], "new-26"])
    path.unlink()
    out = exported(run, tmp_path / "part")
    assert len(out.layer("footprints")["bldg_id"]) == 17
    assert "only the footprints near the imagery" in (out.folder / "export.json").read_text()
