"""Imagery against a footprint layer, and the roofs of one date, on the validation scenes of xBD.

Each layer is made from the true roofs of the earlier date, and moved 2 m.
"""

import argparse
import math
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyogrio.raw
import shapely
import shapely.affinity
from affine import Affine
from common import CRS, ORIGIN, conclude, read
from forms import save

import roofdiff
from roofdiff.buildings.outlines import covered, outlines
from roofdiff.datasets.dataset import Dataset
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.scoring.counts import Counts, PixelCounts, count_objects, count_pixels

SIZE, OFFSET_M, LARGE_M2, SHARE = 0.47, 2, 60, 0.15
WING_M, HOUSE_M2 = 6, 150  # the depth of an addition, and the least house that has one
WHOLE = PixelBox(0, 0, 1024, 1024)
GRID = Grid(*WHOLE[2:], ORIGIN @ Affine.scale(SIZE / 0.5), CRS)


def phantoms(rng: np.random.Generator, like: list, roofs: list) -> list:
    """Copies of these outlines at random places, at least 3 m from any building."""
    found: list = []
    for shape in like:
        while True:
            x, y = rng.uniform(0, WHOLE[2:]) - shape.centroid.coords[0]
            moved = shapely.affinity.translate(shape, x, y)
            free = not shapely.dwithin(moved, roofs + found, 3 / SIZE).any()
            if free and shapely.box(*WHOLE.grown(-5)).contains(moved):
                found.append(moved)
                break
    return found


def without_wings(roofs: list, chosen: list) -> tuple[list, list]:
    """The roofs with one end cut off each of the chosen, and those ends."""
    wings = []
    for roof in chosen:
        corners = shapely.get_coordinates(roof.oriented_envelope)
        along = max(corners[[1, 3]] - corners[0], key=np.linalg.norm)
        step = along / np.linalg.norm(along) * WING_M / SIZE
        wings.append(roof - shapely.affinity.translate(roof.oriented_envelope, *step).buffer(0.01))
    rests = [
        max(shapely.get_parts(rest), key=shapely.area) for rest in shapely.difference(chosen, wings)
    ]
    return [roof for roof in roofs if roof not in chosen] + rests, wings


def shapes_in(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    meta, _, wkb, columns = pyogrio.raw.read(path, layer=0)
    shapes = shapely.transform(shapely.from_wkb(wkb), GRID.to_pixels)
    return shapes, dict(zip(meta["fields"], columns, strict=True))


def matched(found: np.ndarray, truth: list) -> Counts:
    """One to one, at an IoU of 0.5."""
    ours, theirs = found[:, None], np.array(truth, object)
    shared = shapely.area(shapely.intersection(ours, theirs))
    hits = shared >= 0.5 * shapely.area(shapely.union(ours, theirs))
    tp = int(min(hits.any(axis=0).sum(), hits.any(axis=1).sum()))
    return Counts(tp, len(found) - tp, len(truth) - tp)


def compare(footprints: list, image: Path, model: str) -> dict[str, np.ndarray]:
    """The outlines of each kind of change."""
    layer, output = image.with_suffix(".gpkg"), image.with_suffix("")
    layer.unlink(missing_ok=True)
    write_layer(layer, "footprints", footprints, {}, GRID, append=False)
    try:
        roofdiff.detect(layer, image, output, model=model, overwrite=True)
    except roofdiff.RoofdiffError as error:
        print(f"{image.stem}: refused, and run with --no-register: {error.cause}")
        roofdiff.detect(layer, image, output, model=model, overwrite=True, register=False)
    shapes, fields = shapes_in(output / "buildings.gpkg")
    return {kind: shapes[fields["change"] == kind] for kind in ("new", "demolished")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="xBD, with grades of damage")
    parser.add_argument("--model", default="default")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    counts, roof_pixels, tally = defaultdict(Counts), PixelCounts(), Counter[str]()
    for pair in Dataset.open(options.data).pairs("val"):
        label, angle = pair.read_label(), rng.uniform(0, math.tau)
        roofs = outlines(label.roofs[0] == 1, WHOLE)
        shift = OFFSET_M / SIZE * np.array([math.cos(angle), math.sin(angle)])

        def moved(shapes: list, shift: np.ndarray = shift) -> list:
            return list(shapely.transform(np.array(shapes, object), lambda points: points + shift))

        large = [roof for roof in roofs if roof.area * SIZE**2 > LARGE_M2]
        removed = [large[i] for i in rng.permutation(len(large))[: round(SHARE * len(large))]]
        added = moved(phantoms(rng, removed, roofs))
        with TemporaryDirectory() as folder:
            before, after = (
                save(Path(folder, f"{pair.name}-{date}"), read(getattr(pair, date)), GRID.transform)
                for date in ("before", "after")
            )
            kept = moved([roof for roof in roofs if roof not in removed])
            found = compare(kept + added, before, options.model)
            counts["unlisted"] += matched(found["new"], removed)
            counts["gone"] += matched(found["demolished"], added)

            found = compare(moved(roofs), before, options.model)
            tally.update({kind: len(shapes) for kind, shapes in found.items()}, all=len(roofs))

            houses = [roof for roof in roofs if roof.area * SIZE**2 > HOUSE_M2][::5]
            smaller, wings = without_wings(roofs, houses)
            counts["additions"] += matched(
                compare(moved(smaller), before, options.model)["new"], wings
            )

            destroyed = moved(outlines(label.changed, WHOLE))
            found = compare(moved(roofs), after, options.model)
            counts["destroyed, on the later date"] += matched(found["demolished"], destroyed)

            result = roofdiff.footprints(before, Path(folder, "roofs"), model=options.model)
            traced = covered(shapes_in(result.files[0])[0], WHOLE)
            roof_pixels += count_pixels(traced, label.roofs[0] == 1)
            counts["footprints"] += count_objects(traced, label.roofs[0] == 1)

    for name, own in counts.items():
        print(f"{name}: building F1 {100 * own.f1:.1f} (tp {own.tp}, fp {own.fp}, fn {own.fn})")
    false = 100 * (tally["new"] + tally["demolished"]) / tally["all"]
    print(f"the true layer: {dict(tally)}")
    conclude(
        {
            "unlisted: building F1 of 85": counts["unlisted"].f1 >= 0.85,
            "gone: building F1 of 85": counts["gone"].f1 >= 0.85,
            f"the true layer: {false:.1f} false changes for 100 buildings, under 3": false < 3,
            f"footprints: pixel F1 {100 * roof_pixels.f1:.1f}, of 82": roof_pixels.f1 >= 0.82,
        }
    )


if __name__ == "__main__":
    main()
