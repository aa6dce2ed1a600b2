"""All of `detect` beside an earlier source tree: time, agreement of the results, and memory.

Each tree is timed with its own default model. Results are compared with the earlier tree's model.
"""

import argparse
import platform
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import scale
from affine import Affine
from common import JPEG, ORIGIN, Measured, conclude, measure, read, scenes, tiled, tiled_pair
from forms import save

from roofdiff._support.parallel import usable_cores
from roofdiff.scoring.counts import PixelCounts, count_pixels

SIDE, APART_PX = 8192, round(15_000 / 0.5 / 2**0.5)  # 15 km along a diagonal
BUILT, QUIET, NAIP, SMALL = "8192 px, much built", "8192 px, nothing changed", "naip val", "1024 px"
MIN_SAME_PERCENT, MAX_F1_LOST = 99.9, 0.2


def cases(data: Path, folder: Path) -> dict[str, tuple[list[Path], float]]:
    """Return the inputs of each case, and how many times as fast it should be."""
    small, town = tiled_pair(data / "levir", 1024, folder / "small"), data / "towns/pardubice/train"
    for image in small:
        (tiles := folder / image.stem).mkdir()
        for shift in 0, APART_PX:
            save(tiles / str(shift), read(image), ORIGIN @ Affine.translation(shift, shift), **JPEG)
    return {
        SMALL: (small, 1),
        BUILT: (tiled_pair(data / "levir", SIDE, folder / "built"), 1.3),
        QUIET: (tiled_pair(data / "xbd", SIDE, folder / "quiet", quiet=True), 1.8),
        "Two tiles 15 km apart": ([folder / image.stem for image in small], 5),
        NAIP: ([data / "naip/val/A", data / "naip/val/B"], 5),
        "Pardubice against its footprints": ([town / "footprints.gpkg", town / "image"], 1),
    }


def detect(
    inputs: list[Path], output: Path, *options: object, tree: Path | None = None
) -> Measured:
    return measure("detect", *inputs, "-o", output, *options, checkout=tree)


def same_percent(ours: Path, theirs: Path) -> float:
    """Return the percentage of equal classes, among the pixels that either run analysed."""
    different = analysed = 0
    with rasterio.open(ours) as one, rasterio.open(theirs) as other:
        assert (one.shape, one.transform) == (other.shape, other.transform)
        for _, window in one.block_windows(1):
            a, b = one.read(1, window=window), other.read(1, window=window)
            different += np.count_nonzero(a != b)
            analysed += np.count_nonzero((a != 255) | (b != 255))
    return 100 - 100 * different / analysed


def pixel_f1(change: Path, label: Path) -> float:
    counts = PixelCounts()
    with rasterio.open(change) as found, rasterio.open(label) as truth:
        for _, window in found.block_windows(1):
            classes, changed = found.read(1, window=window), truth.read(1, window=window) > 127
            counts += count_pixels(np.isin(classes, (1, 2, 3)), changed)
    return 100 * counts.f1


def processor() -> str:
    facts = Path("/proc/cpuinfo").read_text("utf-8")
    name = re.search(r"model name\s*: (.*)", facts)
    flags = [
        flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx_vnni") if flag in facts.split()
    ]
    return f"{name[1] if name else platform.machine()}; {usable_cores()} cores; {' '.join(flags)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders levir, xbd, naip and towns")
    parser.add_argument("earlier", type=Path, help="a source tree to compare with")
    options, targets = parser.parse_args(), {}
    earlier = options.earlier.resolve()
    model = earlier / "src/roofdiff/inference/bundled/default/model.onnx"
    print(processor(), "\n\n| All of `detect` | Earlier | Now | Times as fast | Target |")
    print("|---|---|---|---|---|")

    def row(name: str, theirs: Measured, ours: Measured, target: object = "") -> float:
        cells = [f"{run.seconds:.2f} s ({run.cpu_seconds:.1f} s CPU)" for run in (theirs, ours)]
        ratio = theirs.seconds / ours.seconds
        print("", name, *cells, f"{ratio:.2f}", target, "", sep=" | ", flush=True)
        return ratio

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, (inputs, target) in cases(options.data, folder).items():
            # The first case also fills the caches, so it counts the best of three.
            runs = [
                [
                    detect(inputs, folder / name / f"{side}{attempt}", tree=tree)
                    for side, tree in (("theirs", earlier), ("ours", None))
                ]
                for attempt in range(3 if name == SMALL else 1)
            ]
            theirs, ours = (
                min(own, key=lambda run: run.seconds) for own in zip(*runs, strict=True)
            )
            ratio = row(name, theirs, ours, target)
            targets[f"{name}: {ratio:.2f} times as fast, of {target}"] = ratio >= target
            if name not in (BUILT, QUIET, NAIP):
                continue
            row(
                "  with the earlier model",
                theirs,
                detect(inputs, folder / name / "same", "--model", model),
            )
            maps = [folder / name / run / "change.tif" for run in ("same", "theirs0")]
            same = same_percent(*maps)
            targets[f"{name}: {same:.3f}% of pixels the same"] = same >= MIN_SAME_PERCENT
            if name == BUILT:
                labels = [pair.label for pair in scenes(options.data / "levir")]
                label = tiled(labels, SIDE, folder / "label.tif")
                now, then = (pixel_f1(change, label) for change in maps)
                targets[f"{name}: pixel F1 {now:.2f}, from {then:.2f}"] = then - now <= MAX_F1_LOST
    print()
    conclude(targets | scale.measured(options.data / "levir"))


if __name__ == "__main__":
    main()
