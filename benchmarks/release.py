"""All of `detect` beside an earlier source tree: time, agreement of the results, and memory.

Each tree is timed with its own default model. Results are compared with the earlier tree's model.
"""

import argparse
import platform
import re
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyogrio.raw
import rasterio
import scale
import shapely
from affine import Affine
from common import JPEG, ORIGIN, SCENE, conclude, measure, read, scenes, tiled, tiled_pair
from forms import save

from roofdiff._support.parallel import usable_cores
from roofdiff.scoring.counts import MATCH_IOU, PixelCounts, count_pixels

SIDE, APART_PX = 8192, round(15_000 / 0.5 / 2**0.5)  # 15 km along a diagonal
SMALL, BUILT, NAIP, JOPLIN = "1024 px", "8192 px, much built", "naip val", "Joplin"
MIN_SAME_PERCENT, MAX_F1_LOST = 99.9, 0.2


def cases(data: Path, folder: Path) -> dict[str, tuple[list[Path], float]]:
    """Return the inputs of each timed case, and how many times as fast it should be."""
    small, town = tiled_pair(data / "levir", 1024, folder / "small"), data / "towns/pardubice/train"
    for image in small:
        (tiles := folder / image.stem).mkdir()
        for shift in 0, APART_PX:
            save(tiles / str(shift), read(image), ORIGIN @ Affine.translation(shift, shift), **JPEG)
    return {
        SMALL: (small, 1),
        BUILT: (tiled_pair(data / "levir", SIDE, folder / "built"), 1.3),
        "8192 px, nothing changed": (tiled_pair(data / "xbd", SIDE, folder / "quiet", True), 1.8),
        "Two tiles 15 km apart": ([folder / image.stem for image in small], 5),
        NAIP: ([data / "naip/val/A", data / "naip/val/B"], 5),
        "Pardubice against its footprints": ([town / "footprints.gpkg", town / "image"], 1),
    }


def timed(name: str, inputs: list[Path], earlier: Path, folder: Path) -> tuple[float, str]:
    """Run both trees into a folder. Return how many times as fast ours is, and a table's cells."""
    runs = {"earlier": [], "now": []}
    # The first case also compiles both trees' bytecode, so it counts the best of three.
    for attempt in range(3 if name == SMALL else 1):
        for side, tree in ("earlier", earlier), ("now", None):
            output = folder / f"{side}{attempt or ''}"
            runs[side].append(measure("detect", *inputs, "-o", output, checkout=tree))
    theirs, ours = (min(own, key=lambda run: run.seconds) for own in runs.values())
    cells = (f"{run.seconds:.2f} s ({run.cpu_seconds:.1f} s CPU)" for run in (theirs, ours))
    return theirs.seconds / ours.seconds, " | ".join(cells)


def agreement(ours: Path, theirs: Path) -> tuple[float, str]:
    """Return the percentage of analysed pixels whose class is equal in two runs, and a summary."""
    different = analysed = 0
    with rasterio.open(ours / "change.tif") as one, rasterio.open(theirs / "change.tif") as other:
        assert (one.shape, one.transform) == (other.shape, other.transform)
        for _, window in one.block_windows(1):
            a, b = one.read(1, window=window), other.read(1, window=window)
            different += np.count_nonzero(a != b)
            analysed += np.count_nonzero((a != 255) | (b != 255))
    now, then = (
        shapely.from_wkb(pyogrio.raw.read(run / "buildings.gpkg", layer="buildings")[2])
        for run in (ours, theirs)
    )
    one, other = shapely.STRtree(then).query(now, "intersects")
    iou = shapely.area(now[one] & then[other]) / shapely.area(now[one] | then[other])
    same, matched = 100 - 100 * different / analysed, np.count_nonzero(iou >= MATCH_IOU)
    return same, (
        f"{same:.4f}% of pixels the same ({different:,} differ); of {len(then):,} buildings, "
        f"{len(then) - matched} lost, {len(now) - matched} added and "
        f"{matched - np.count_nonzero(iou > 0.999)} with another outline"
    )


def pixel_f1(run: Path, label: Path) -> float:
    counts = PixelCounts()
    with rasterio.open(run / "change.tif") as found, rasterio.open(label) as truth:
        for _, window in found.block_windows(1):
            classes, changed = found.read(1, window=window), truth.read(1, window=window) > 127
            counts += count_pixels(np.isin(classes, (1, 2, 3)), changed)
    return 100 * counts.f1


def one_scene_changed(levir: Path, folder: Path) -> list[Path]:
    """Return a pair for `scale` whose images differ in one scene of 25, so that it runs quickly."""
    pairs = scenes(levir)
    before = [pair.before for pair in islice(cycle(pairs), (scale.SIDE // SCENE) ** 2)]
    dates = {"0.tif": before, "1.tif": [pairs[0].after, *before[1:]]}
    return [tiled(images, scale.SIDE, folder / name) for name, images in dates.items()]


def processor() -> str:
    facts = Path("/proc/cpuinfo").read_text("utf-8")
    name = re.search(r"model name\s*: (.*)", facts)
    flags = [
        flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx_vnni") if flag in facts.split()
    ]
    return f"{name[1] if name else platform.machine()}; {usable_cores()} cores; {' '.join(flags)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds levir, xbd, naip, joplin and towns")
    parser.add_argument("earlier", type=Path, help="a source tree to compare with")
    options, targets = parser.parse_args(), {}
    data, earlier = options.data, options.earlier.resolve()
    model = earlier / "src/roofdiff/inference/bundled/default/model.onnx"
    print(processor(), "\n\n| All of `detect` | Earlier | Now | Times as fast | Target |")
    print("|---|---|---|---|---|")
    # Limit GDAL's cache, because a child's peak memory starts from its parent's.
    with TemporaryDirectory() as scratch, rasterio.Env(GDAL_CACHEMAX=2**25):
        timings = cases(data, folder := Path(scratch))
        for name, (inputs, target) in timings.items():
            ratio, cells = timed(name, inputs, earlier, folder / name)
            print(f"| {name} | {cells} | {ratio:.2f} | {target} |", flush=True)
            targets[f"{name}: {ratio:.2f} times as fast, of {target}"] = ratio >= target

        print("\nWith the earlier tree's model:")
        joplin = [data / "joplin/before", data / "joplin/after"]
        measure("detect", *joplin, "-o", folder / JOPLIN / "earlier", checkout=earlier)
        for name, inputs in (BUILT, timings[BUILT][0]), (NAIP, timings[NAIP][0]), (JOPLIN, joplin):
            run = measure("detect", *inputs, "-o", folder / name / "same", "--model", model)
            same, summary = agreement(folder / name / "same", folder / name / "earlier")
            print(f"{name}: {run.seconds:.2f} s; {summary}", flush=True)
            targets[f"{name}: {same:.3f}% of pixels the same"] = same >= MIN_SAME_PERCENT
        label = tiled([pair.label for pair in scenes(data / "levir")], SIDE, folder / "label.tif")
        now, then = (pixel_f1(folder / BUILT / run, label) for run in ("same", "earlier"))
        targets[f"{BUILT}: pixel F1 {now:.2f}, from {then:.2f}"] = then - now <= MAX_F1_LOST

        print("\nWith one scene in 25 changed:")
        conclude(targets | scale.measured(one_scene_changed(data / "levir", folder)))


if __name__ == "__main__":
    main()
