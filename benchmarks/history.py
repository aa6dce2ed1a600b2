"""Whether `history` finds the right flight, and what a flight adds to a run.

naip-new-buildings.csv has a pixel of each building that is plainly new between the 2016 and 2020
tiles of NAIP's val split, and the first flight that shows it. It is model-labelled, by looking at
all 92 tiles. Solar canopies, and buildings that were half built in 2018, are left out.
"""

import argparse
import csv
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import rasterio
import shapely
from common import SCENE, conclude, read, tiled_pair

import roofdiff
from roofdiff.datasets.dataset import Dataset
from roofdiff.runs.folder import SavedRun

LABELS = Path(__file__).with_name("naip-new-buildings.csv")
DATES, BETWEEN = ("2016", "2020"), "2018"
SIDE, REPEATS = 8192, 3


def outcomes(naip: Path, model: str, folder: Path) -> Counter[str]:
    """Count the labelled buildings that are dated right, wrong, undecided or not detected."""
    history = {BETWEEN: naip / "between"}
    roofdiff.detect(naip / "A", naip / "B", folder, model=model, dates=DATES, history=history)
    with SavedRun.open(folder).layers() as layers:
        found, grid = list(layers.buildings("change = 'new'")), layers.grid
    counts = Counter(right=0, wrong=0, undecided=0, undetected=0)
    for label in csv.DictReader(LABELS.read_text("utf-8").splitlines()):
        with rasterio.open(naip / "B" / f"{label['tile']}.tif") as tile:
            place, crs = tile.xy(int(label["row"]), int(label["column"])), tile.crs.to_wkt()
        point = shapely.Point(grid.to_pixels(np.array(place), crs))
        nearest = min(found, key=lambda building: building.outline.distance(point))
        dates = nearest.absent_in, nearest.present_in
        if nearest.outline.distance(point) > 2:
            counts["undetected"] += 1
        elif dates == DATES:
            counts["undecided"] += 1
        else:
            counts["right" if dates[1] == label["present_in"] else "wrong"] += 1
    return counts


def added_share(data: Path, folder: Path) -> float:
    """Return the CPU time that a flight adds, on unchanged xBD scenes and one of LEVIR-CD."""
    before, after = tiled_pair(data / "xbd", SIDE, folder, quiet=True)
    changed = min(
        Dataset.open(data / "levir").pairs("val"), key=lambda p: p.read_label().changed.sum()
    )
    for path, scene in (before, changed.before), (after, changed.after):
        with rasterio.open(path, "r+") as file:
            file.write(read(scene), window=((3 * SCENE, 4 * SCENE),) * 2)
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for with_history in [False, True] * REPEATS:
        history, started = {BETWEEN: before} if with_history else None, time.process_time()
        run = roofdiff.detect(before, after, dates=DATES, history=history, threads=1)
        seconds[with_history].append(time.process_time() - started)
    alone, dated = map(statistics.median, seconds.values())
    changes = sum(run.counts.values())
    print(f"{SIDE} px, {changes} changes: {alone:.2f} CPU seconds; {dated:.2f} with a flight")
    return dated / alone - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds naip, xbd and levir")
    parser.add_argument("--no-timing", action="store_true", help="only check the dates")
    given, targets = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        for model in ("default", "open"):
            counts = outcomes(given.data / "naip" / "val", model, Path(folder, model))
            print(f"{model}: of {counts.total()} buildings,", dict(counts))
            detected = counts["right"] / (counts.total() - counts["undetected"])
            share = counts["right"] / counts.total()
            text = f"{model}: the right flight for {share:.0%} ({detected:.0%} of those detected)"
            targets[f"{text}; at least 90%"] = share >= 0.9
        if not given.no_timing:
            share = added_share(given.data, Path(folder))
            targets[f"a flight adds {share:.1%}; under 10%"] = share < 0.1
    conclude(targets)


if __name__ == "__main__":
    main()
