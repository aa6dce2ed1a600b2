"""What `detect` or `train` would read, without writing anything."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff._support.types import StrPath
from roofdiff.datasets.dataset import Dataset, SplitBy
from roofdiff.datasets.summary import describe_dataset
from roofdiff.imagery.layout import lay_out
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.model import Model
from roofdiff.inference.store import NOT_ASSESSED, encode
from roofdiff.runs.record import describe_pair

SAMPLED_BLOCKS = 8
TIME_FACTOR = 1.15  # tracing and writing, on top of the blocks
DISK_FACTOR = 6  # blocks, rasters and layers at their peak, over the blocks alone


def inspect_dataset(
    dataset: StrPath,
    *,
    split_by: SplitBy = "area",
    ignore: int | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """A data set's layout, label encodings, changed share, bad files and leaks between splits."""
    return describe_dataset(Dataset.open(dataset, split_by, ignore), progress)


def inspect(
    before: StrPath,
    after: StrPath,
    *,
    model: StrPath = "default",
    pixel_size: float | None = None,
    bands: Sequence[int] | None = None,
    before_bands: Sequence[int] | None = None,
    after_bands: Sequence[int] | None = None,
    aoi: StrPath | None = None,
    register: bool = True,
) -> dict[str, Any]:
    """The inputs, grid and offset as in run.json, and estimates from a sample of blocks."""
    started, threads, loaded = time.perf_counter(), usable_cores(), Model.load(model, "auto")
    scenes = Scene.open(before, before_bands or bands), Scene.open(after, after_bands or bands)
    layout = lay_out(*scenes, loaded.description.pixel_sizes, pixel_size, aoi)
    pair = Pair.aligned(layout, register, threads)
    plan, aligned = Plan.of(pair, loaded), time.perf_counter()

    blocks = plan.blocks()
    sample = [blocks[i] for i in np.random.default_rng(0).permutation(len(blocks))[:SAMPLED_BLOCKS]]
    results = list(on_threads(lambda block: predict_block(plan, block), sample, threads))
    seconds = time.perf_counter() - aligned
    scale = sum(block.area for block in blocks) / sum(block.area for block in sample)
    valid = sum(int((r[0] != NOT_ASSESSED).sum()) for r in results if r is not None)
    pixel_area = pair.layout.pixel_size**2
    return describe_pair(pair) | {
        "overlap_m2": round(pair.layout.overlap.area * pixel_area),
        "estimates": {
            "valid_overlap_m2": round(min(valid * scale, pair.layout.overlap.area) * pixel_area),
            "seconds": math.ceil(aligned - started + seconds * scale * TIME_FACTOR),
            "disk_bytes": round(sum(len(encode(r)) for r in results) * scale * DISK_FACTOR) + 2**20,
            "blocks": len(blocks),
            "blocks_sampled": len(sample),
        },
    }
