"""Whether each published form of a layer or an image gives the result of a clean file.

DATA holds `levir` and `xbd`. Imagery is served from this machine, by the tests' map server. A form
must be within 2 points of pixel F1, or one building, of the clean result, and repeat no building.
"""

import argparse
import gzip
import json
import struct
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import geopandas
import numpy as np
import pyogrio.raw
import rioxarray
import shapely
import xarray
from affine import Affine
from common import CRS, ORIGIN, SCENE, conclude, read
from forms import save, tiles
from PIL import Image
from robustness import changed, on_scene_grid

import roofdiff
from roofdiff.buildings.outlines import covered, outlines
from roofdiff.datasets.dataset import Dataset
from roofdiff.geo.box import PixelBox
from roofdiff.scoring.counts import count_objects, count_pixels

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from map_server import serving

WHOLE = PixelBox(0, 0, SCENE, SCENE)
AREA = shapely.transform(shapely.box(*WHOLE), lambda xy: np.transpose(ORIGIN @ xy.T))
Frame = geopandas.GeoDataFrame


class Result(NamedTuple):
    changed: np.ndarray
    repeats: int  # the number of records beyond one for each connected component


def written(name: str, crs: str = CRS, **options: Any) -> Callable[[Path, Frame], Path]:
    def form(folder: Path, layer: Frame) -> Path:
        layer.to_crs(crs).to_file(folder / name, **options)
        return folder / name

    return form


def with_more(shapes: Callable[[Frame], Any], **values: str) -> Callable[[Path, Frame], Path]:
    """The layer, and further polygons that have these values."""

    def form(folder: Path, layer: Frame) -> Path:
        more = Frame(values, range(len(shapes(layer))), geometry=list(shapes(layer)), crs=CRS)
        return written("a.gpkg")(folder, geopandas.pd.concat([layer, more], ignore_index=True))

    return form


def parquet(folder: Path, layer: Frame) -> Path:
    layer.to_crs(4326).to_parquet(folder / "a.parquet", write_covering_bbox=True)
    return folder / "a.parquet"


def gzipped_lines(folder: Path, layer: Frame) -> Path:
    lines = written("a.geojsonl")(folder, layer).read_bytes()
    (folder / "a.csv.gz").write_bytes(gzip.compress(lines))
    return folder / "a.csv.gz"


def table(folder: Path, layer: Frame) -> Path:
    layer.to_crs(4326).to_wkt(rounding_precision=8).to_csv(folder / "a.csv")
    return folder / "a.csv"


def zipped_gml(folder: Path, layer: Frame) -> Path:
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.write(written("a.gml")(folder, layer), "inspire/building.gml")
    return folder / "a.zip"


def drawing(folder: Path, layer: Frame) -> str:
    return f"{written('a.dxf')(folder, Frame(geometry=layer.exterior))}|crs={CRS}"


def multipatch(folder: Path, layer: Frame) -> Path:
    def tin(shape: shapely.Polygon) -> bytes:
        flat = shapely.get_parts(shapely.constrained_delaunay_triangles(shape))
        faces = [*shapely.force_3d(flat, 0), *shapely.force_3d(flat, 6)]
        triangles = (struct.pack("<BI", 1, 1017) + face.wkb[5:] for face in faces)
        return struct.pack("<BII", 1, 1016, len(faces)) + b"".join(triangles)

    wkb = np.array(list(map(tin, layer.geometry)), object)
    pyogrio.raw.write(folder / "a.gpkg", wkb, [], [], geometry_type="Unknown", crs=CRS)
    return folder / "a.gpkg"


def twin_columns(folder: Path, layer: Frame) -> Path:
    (folder / "a.geojson").write_text(layer.assign(fixme="a", FIXME="b").to_json(to_wgs84=True))
    return folder / "a.geojson"


def halves(layer: Frame) -> list[shapely.Geometry]:
    return [s & shapely.box(*s.bounds[:2], s.centroid.x, s.bounds[3]) for s in layer.geometry]


def moved(layer: Frame) -> geopandas.GeoSeries:
    return layer.translate(40, 40)


LAYERS = {
    "GeoParquet": parquet,
    "line-delimited GeoJSON": written("a.geojsonl"),
    "the same, as .csv.gz": gzipped_lines,
    "CSV with WKT": table,
    "MapInfo": written("a.tab"),
    "FlatGeobuf": written("a.fgb"),
    "SQLite": written("a.sqlite", driver="SQLite"),
    "KMZ": written("a.kmz", "EPSG:4326", driver="LIBKML"),
    "zipped GML": zipped_gml,
    "DXF": drawing,
    "multipatch": multipatch,
    "columns that differ in case": twin_columns,
    "near-duplicates": with_more(lambda layer: layer.translate(0.05, 0.05)),
    "outlines with their parts": with_more(halves),
    "a site over half of it": with_more(lambda _: halves(Frame(geometry=[AREA]))),
    "a boundary around it": with_more(lambda _: [AREA.buffer(900)]),
    "razed buildings": with_more(moved, status="Pand gesloopt"),
    "a filter": lambda *given: f"{with_more(moved, use='plan')(*given)}|subset=use IS NULL",
}


def with_preview(stem: Path, bands: np.ndarray) -> Path:
    stem.mkdir()
    Image.fromarray(bands.transpose(1, 2, 0)).resize((300, 300)).save(stem / "preview.jpg")
    return tiles(stem / "tiles", bands).parent


def search_result(stem: Path, bands: np.ndarray) -> Path:
    """Two years of one place, with bands in an order that only the items state."""
    names = [{"common_name": name} for name in ("nir", "blue", "green", "red")]
    items = [
        {
            "properties": {"datetime": f"{year}-06-01T00:00:00Z"},
            "assets": {"image": {"href": path.as_uri(), "eo:bands": names}},
        }
        for year, pixels in ((2012, bands[:, ::-1]), (2022, bands))
        for path in [save(stem.with_name(str(year)), pixels[[1, 2, 1, 0]])]
    ]
    stem.with_suffix(".json").write_text(json.dumps({"features": items}))
    return stem.with_suffix(".json")


def cube(stem: Path, bands: np.ndarray) -> xarray.DataArray:
    """As stackstac makes them: floats, and two items of one day that each cover a half."""
    image = rioxarray.open_rasterio(save(stem, bands)).astype(float)
    west = image.x < image.x.mean()
    both = xarray.concat([image.where(west), image.where(~west)], "time")
    return both.assign_coords(time=np.array(["2022-06-01"] * 2, "datetime64[ns]"))


IMAGES = {
    "tiles beside a preview": with_preview,
    "a STAC search of two years": search_result,
    "an RGBA array": lambda _, bands: np.dstack([*bands, np.full_like(bands[0], 255)]),
    "an xarray cube": cube,
    "int16 with nodata": lambda stem, bands: (
        rioxarray.open_rasterio(save(stem, bands)).astype("int16").rio.write_nodata(-9999)
    ),
    "xarray.open_dataset": lambda stem, bands: xarray.open_dataset(save(stem, bands)),
}
SERVICES = {
    "XYZ": "URL/{z}/{x}/{y}.png",
    "WMTS": "WMTS:URL/wmts,layer=ortho",
    "WMS": "WMS:URL/wms?LAYERS=ortho&SRS=EPSG:4326&FORMAT=image/png&BBOX=-99,29,-96,32",
    "ArcGIS tiles": "URL/cached/MapServer",
    "ArcGIS export": "URL/dynamic/ImageServer",
}


def detected(folder: Path, before: Any, after: Any, **options: Any) -> Result:
    run = roofdiff.detect(before, after, folder / "run", **options)
    found = changed(on_scene_grid(run.folder))
    return Result(found, sum(run.counts.values()) - len(outlines(found, WHOLE)))


def folders(stack: ExitStack) -> Iterator[Path]:
    while True:
        yield Path(stack.enter_context(TemporaryDirectory()))


def of_layers(pair: Any, new: Iterator[Path], model: str) -> tuple[np.ndarray, dict[str, Result]]:
    """The image after a disaster, against the earlier buildings without every fourth."""
    label, image = pair.read_label(), save(next(new) / "after", read(pair.after))
    roofs = np.array([roof.simplify(1) for roof in outlines(label.roofs[0] == 1, WHOLE)])
    listed = np.arange(len(roofs)) % 4 > 0
    in_layer = covered(roofs[listed], WHOLE)
    truth = np.where(in_layer, label.changed, (label.roofs[0] == 1) & ~label.changed)
    # Real outlines do not pass exactly through pixel centres, where any rounding would flip pixels.
    to_map = ORIGIN @ Affine.translation(0.13, 0.07)
    shapes = geopandas.GeoSeries(roofs[listed], crs=CRS).affine_transform(to_map.to_shapely())
    layer = Frame({"bldg_id": [f"B{n}" for n in range(len(shapes))]}, geometry=shapes)
    return truth, {
        name: detected(folder, form(folder, layer), image, model=model)
        for (name, form), folder in zip(
            ({"": written("a.gpkg")} | LAYERS).items(), new, strict=False
        )
    }


def of_images(pair: Any, new: Iterator[Path], model: str) -> tuple[np.ndarray, dict[str, Result]]:
    """A clean before image, against each form of the after image."""
    before, bands = save(next(new) / "before", read(pair.before)), read(pair.after)
    options = {"model": model, "dates": (2012, 2022)}
    results = {
        name: detected(folder, before, form(folder / "after", bands), **options)
        for (name, form), folder in zip(({"": save} | IMAGES).items(), new, strict=False)
    }
    aoi = Frame(geometry=[AREA], crs=CRS)
    with serving(bands, ORIGIN, CRS) as server:
        for name, address in SERVICES.items():
            after = address.replace("URL", server.url)
            results[name] = detected(next(new), before, after, aoi=aoi, **options)
    return pair.read_label().changed, results


def verdicts(scene: str, truth: np.ndarray, results: dict[str, Result]) -> dict[str, bool]:
    clean, targets = results.pop(""), {}
    reference = 100 * count_pixels(clean.changed, truth).f1
    print(f"{scene}: clean F1 {reference:.1f}", flush=True)
    for name, result in results.items():
        score = 100 * count_pixels(result.changed, truth).f1
        objects = count_objects(result.changed, clean.changed)
        differ, repeats = objects.fp + objects.fn, max(result.repeats - clean.repeats, 0)
        text = f"{scene}, {name}: F1 {score - reference:+.1f}; {differ} differ, {repeats} repeat"
        targets[text] = (abs(score - reference) <= 2 or differ <= 1) and repeats <= 1
    return targets


def interest(pair: Any) -> int:
    """The changed pixels, or those of standing roofs if these are known and fewer."""
    label = pair.read_label()
    standing = np.inf if label.roofs is None else ((label.roofs[0] == 1) & ~label.changed).sum()
    return min(label.changed.sum(), standing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--scenes", type=int, default=2, help="how many of each")
    options, targets = parser.parse_args(), {}
    warnings.filterwarnings("ignore", module="pyogrio")
    for name, compare in (("xbd", of_layers), ("levir", of_images)):
        pairs = sorted(Dataset.open(options.data / name).pairs("val"), key=interest, reverse=True)
        for pair in pairs[: options.scenes]:
            with ExitStack() as stack:
                targets |= verdicts(pair.name, *compare(pair, folders(stack), options.model))
    conclude(targets)


if __name__ == "__main__":
    main()
