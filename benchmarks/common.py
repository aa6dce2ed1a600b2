"""What the benchmarks share: large pairs made of real scenes, and a measured run of `detect`."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import numpy as np
import rasterio
from affine import Affine

from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.geo.box import PixelBox

SCENE = 1024
CRS = "EPSG:32614"
ORIGIN = Affine(0.5, 0, 600_000, 0, -0.5, 3_400_000)
JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    record: dict[str, Any]
    cpu_seconds: float


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="whole 1024 px LEVIR-CD scenes, with val and test")
    return parser


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read()


def scenes(data: Path, quiet: bool = False) -> list[LabelledPair]:
    """The scenes that no model trained on. With `quiet`, only those in which nothing changed."""
    dataset = Dataset.open(data)
    pairs = [
        p for split in ("val", "test") if split in dataset.splits for p in dataset.pairs(split)
    ]
    return [pair for pair in pairs if not (quiet and pair.read_label().changed.any())]


def tiled_pair(data: Path, side: int, folder: Path, quiet: bool = False) -> list[Path]:
    """Two JPEG-compressed GeoTIFFs, filled in turn with the `scenes`."""
    folder.mkdir(exist_ok=True)
    pairs = scenes(data, quiet)
    return [
        tiled([getattr(pair, date) for pair in pairs], side, folder / f"{date}.tif")
        for date in ("before", "after")
    ]


def tiled_dataset(data: Path, side: int, folder: Path) -> Path:
    """A data set with one labelled pair in each split, filled with that split's scenes."""
    dataset = Dataset.open(data)
    for split, role in product(dataset.splits, ("before", "after", "label")):
        (folder / split / role).mkdir(parents=True)
        images = [getattr(pair, role) for pair in dataset.pairs(split)]
        tiled(images, side, folder / split / role / f"{split}.tif")
    return folder


def tiled(images: list[Path], side: int, path: Path) -> Path:
    """A GeoTIFF that repeats the scenes: in JPEG for pictures, and in deflate for masks."""
    bands = len(read(images[0]))
    options = {"tiled": True} | (JPEG if bands == 3 else {"compress": "deflate"})
    with (
        rasterio.Env(GDAL_CACHEMAX=2**25),  # a child's peak memory starts from its parent's
        rasterio.open(
            path, "w", "GTiff", side, side, bands, CRS, ORIGIN, "uint8", **options
        ) as file,
    ):
        pixels = cycle(map(read, images))  # reads each scene once
        for window, scene in zip(PixelBox(0, 0, side, side).blocks(SCENE), pixels, strict=False):
            file.write(scene, window=window.ranges)
    return path


def measure(*arguments: object, checkout: Path | None = None) -> Measured:
    """From the start of the process to its end, or until `review` serves.

    Linux only, for the unit of memory. With `checkout`, its code runs in place of ours.
    """
    environment = os.environ | ({"PYTHONPATH": str(checkout / "src")} if checkout else {})
    line, started = [sys.executable, "-m", "roofdiff", *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(line, env=environment, stdout=PIPE, stderr=DEVNULL)
    if serves := arguments[0] == "review" and process.stdout.readline():
        process.kill()
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status and not serves:
        sys.exit(f"failed: {arguments}")
    return Measured(
        time.perf_counter() - started,
        usage.ru_maxrss * 1024 / 1e9,
        {},
        usage.ru_utime + usage.ru_stime,
    )


def measure_detect(before: Path, after: Path, output: Path, *options: str) -> Measured:
    run = measure("detect", before, after, "-o", output, *options)
    return replace(run, record=json.loads((output / "run.json").read_text("utf-8")))


def conclude(targets: dict[str, bool]) -> None:
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    sys.exit(0 if all(targets.values()) else 1)
