"""A real town against its own footprint layer, after known edits to that layer.

TOWN holds georeferenced tiles in `image`, their masks in `label`, and `footprints.gpkg`. A fifth of
the detached houses of 60 to 400 m² are removed from the layer, a quarter of the others over 110 m²
lose 5 m at one end, and 60 footprints are added on open ground. An edit is found if changes cover
40% of it. The counts are means over several draws of the edits.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pyogrio.raw
import rasterio
import shapely
import shapely.affinity
from common import conclude
from pyproj import Transformer
from rasterio.features import geometry_mask

import roofdiff
from roofdiff.geo.grid import utm_zone
from roofdiff.scoring.counts import PixelCounts, count_pixels

ADDED, WING_M, FOUND = 60, 5, 0.4
DARK, MAX_DARK_SHARE = 60, 0.1  # open ground has little that is as dark as the gaps between crowns
TARGETS = {"removed houses": 0.92, "additions": 0.55, "added footprints": 0.95}
MAX_OTHER_DEMOLISHED, MIN_ROOF_F1 = 14, 0.8


def transformed(shapes: np.ndarray, source: object, target: object) -> np.ndarray:
    transformer = Transformer.from_crs(source, target, always_xy=True)
    return shapely.transform(shapes, lambda xy: np.column_stack(transformer.transform(*xy.T)))


def read_layer(path: Path, crs: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    meta, _, wkb, columns = pyogrio.raw.read(path, layer=0)
    shapes = shapely.make_valid(transformed(shapely.from_wkb(wkb), meta["crs"], crs))
    return shapes, dict(zip(meta["fields"], columns, strict=True))


class Town:
    """Its shapes are in metres."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.tiles = folder, {}
        for path in sorted((folder / "image").iterdir()):
            with rasterio.open(path) as file:
                self.tiles[path] = file.profile, shapely.box(*file.bounds), file.read().mean(axis=0)
                self.image_crs, centre = file.crs.to_wkt(), file.lnglat()
        self.crs = utm_zone(*centre)
        boxes = np.array([box for _, box, _ in self.tiles.values()])
        self.ground = shapely.union_all(transformed(boxes, self.image_crs, self.crs)).buffer(0.01)
        self.footprints, _ = read_layer(folder / "footprints.gpkg", self.crs)

    def is_open(self, shape: shapely.Polygon) -> bool:
        clear = not shapely.dwithin(shape, self.footprints, 5).any()
        if not (clear and self.ground.contains(shape)):
            return False
        placed, dark = transformed(shape, self.crs, self.image_crs), []
        for profile, box, grey in self.tiles.values():
            if box.intersects(placed):
                inside = geometry_mask([placed], grey.shape, profile["transform"], invert=True)
                dark += list(grey[inside] < DARK)
        return np.mean(dark) <= MAX_DARK_SHARE

    def edited(self, rng: np.random.Generator) -> tuple[list, dict[str, list]]:
        """Return the edited layer, and the outlines of the edits by their names."""
        shapes, areas = self.footprints.copy(), shapely.area(self.footprints)
        neighbours = np.bincount(shapely.STRtree(shapes).query(shapes, "dwithin", 1)[0]) - 1
        chosen = (neighbours == 0) & (areas >= 60) & (areas <= 400) & self.ground.contains(shapes)
        houses = rng.permutation(np.flatnonzero(chosen))
        removed, others = np.split(houses, [len(houses) // 5])
        edits = {"removed houses": list(shapes[removed]), "additions": [], "added footprints": []}
        for index in others[areas[others] > 110][::4]:
            edits["additions"].append(wing := end_of(shapes[index]))
            shapes[index] = max(shapely.get_parts(shapes[index] - wing), key=shapely.area)
        while len(added := edits["added footprints"]) < ADDED:
            like = self.footprints[rng.choice(houses)]
            place = rng.uniform(*np.reshape(self.ground.bounds, (2, 2))) - like.centroid.coords[0]
            shape = shapely.affinity.translate(like, *place)
            if not shapely.dwithin(shape, added, 5).any() and self.is_open(shape):
                added.append(shape)
        return [*np.delete(shapes, removed), *added], edits

    def roof_counts(self, found: np.ndarray) -> PixelCounts:
        counts, placed = PixelCounts(), transformed(found, self.crs, self.image_crs)
        for path, (profile, _, grey) in self.tiles.items():
            truth = cv2.imread(self.folder / "label" / f"{path.stem}.png", cv2.IMREAD_GRAYSCALE) > 0
            mask = geometry_mask(placed, grey.shape, profile["transform"], invert=True)
            counts += count_pixels(mask, truth)
        return counts


def end_of(house: shapely.Polygon) -> shapely.Geometry:
    corners = shapely.get_coordinates(house.oriented_envelope)
    along = max(corners[[1, 3]] - corners[0], key=np.linalg.norm)
    step = along / np.linalg.norm(along) * WING_M
    return house - shapely.affinity.translate(house.oriented_envelope, *step).buffer(0.01)


def check(town: Town, seed: int, model: str, folder: Path) -> Counter[str]:
    layer, edits = town.edited(np.random.default_rng(seed))
    path, run = folder / f"{seed}.gpkg", folder / f"run-{seed}"
    pyogrio.raw.write(path, shapely.to_wkb(layer), [], [], geometry_type="Unknown", crs=town.crs)
    roofdiff.detect(path, town.folder / "image", run, model=model, overwrite=True)
    shapes, fields = read_layer(run / "buildings.gpkg", town.crs)
    counts = Counter[str]()
    for kind, names in {"new": list(edits)[:2], "demolished": list(edits)[2:]}.items():
        found = shapes[fields["change"] == kind]
        for name in names:
            shares = shapely.area(shapely.intersection(edits[name], shapely.union_all(found)))
            counts[name] = int((shares >= FOUND * shapely.area(edits[name])).sum())
            counts[f"all {name}"] = len(edits[name])
        known = shapely.union_all([shape for name in names for shape in edits[name]])
        others = found[shapely.area(shapely.intersection(found, known)) < 0.1 * shapely.area(found)]
        counts[f"other {kind}"], counts[f"other {kind}, m²"] = (
            len(others),
            shapely.area(others).sum(),
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("town", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    town, total = Town(options.town), Counter[str]()
    with TemporaryDirectory() as folder:
        for seed in range(options.draws):
            total.update(check(town, seed, options.model, Path(folder)))
        roofs = roofdiff.footprints(
            town.folder / "image", Path(folder, "roofs"), model=options.model
        )
        f1 = town.roof_counts(read_layer(roofs.files[0], town.crs)[0]).f1
    print({name: round(count / options.draws, 1) for name, count in total.items()})
    shares = {name: total[name] / total[f"all {name}"] for name in TARGETS}
    targets = {
        f"{n}: {shares[n]:.1%} found, of {t:.0%}": shares[n] >= t for n, t in TARGETS.items()
    }
    others = total["other demolished"] / options.draws
    targets[f"{others:.1f} other demolished, at most {MAX_OTHER_DEMOLISHED}"] = (
        others <= MAX_OTHER_DEMOLISHED
    )
    conclude(targets | {f"footprints: pixel F1 {f1:.1%}, of {MIN_ROOF_F1:.0%}": f1 >= MIN_ROOF_F1})


if __name__ == "__main__":
    main()
