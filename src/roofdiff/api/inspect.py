"""What `detect` or `train` would read, without writing anything."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from roofdiff._support.parallel import on_threads
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import SplitBy, StrPath
from roofdiff.api import pipeline
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.summary import describe_dataset
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.single import ImageryOptions
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED, Percent
from roofdiff.inference.model import Model
from roofdiff.rasters.tiles import deflated
from roofdiff.runs.names import RESULTS

# Small blocks cost more per pixel, which roughly stands in for polygonisation and writing time.
SAMPLED_BLOCKS, SAMPLED_SIDE = 8, 512
DISK_FACTOR = 6  # a run's peak disk use, as a multiple of the size of its blocks


def inspect_dataset(
    dataset: StrPath,
    *,
    split_by: SplitBy = "area",
    ignore: int | None = None,
    progress: Progress = False,
) -> dict[str, Any]:
    """Describe a dataset's layout, labels and bad files, and find tiles that leak between splits.

    Args:
        dataset: A folder of labelled pairs, or of footprint tiles.
        split_by: How to split a dataset of two large rasters: by "area", or into random "tiles".
        ignore: The label value that marks pixels to ignore.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A dictionary with "dataset", "layout", "splits", "bad_files", "splits_with_no_change" and
        "leaks". Damaged files are listed in "bad_files", and raise no error.

    Raises:
        RoofdiffError: If the folder is not a dataset in a known layout.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> facts = roofdiff.inspect_dataset("LEVIR-CD/")
        >>> print(facts["splits"]["train"]["pairs"], facts["leaks"])
    """
    return describe_dataset(Dataset.for_training(dataset, split_by, ignore), Reporter.of(progress))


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
    """Describe two inputs, and estimate the time and disk space that `detect` needs for them.

    Args:
        before: The before image: a file, a folder or glob of tiles, a URL, or a footprint layer.
        after: The after image, in any of the same forms.
        model: A bundled model's name, a `model.onnx` file, its folder, or its address.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the before image only.
        after_bands: Like `bands`, for the after image only.
        aoi: A polygon layer, outside which nothing is analysed.
        register: Whether to co-register the images: measure their offset and correct it.

    Returns:
        A dictionary with "inputs", "grid", "registration" and "notes", as in run.json. It also has
        "overlap_m2", and "estimates" with "seconds" and "disk_bytes".

    Raises:
        RoofdiffError: If an input cannot be read, the inputs do not overlap, or an option is
            invalid.

    Examples:
        >>> facts = roofdiff.inspect("2019.tif", "2024.tif")
        >>> print(facts["estimates"]["seconds"])
    """
    imagery = ImageryOptions(pixel_size, bands, before_bands, after_bands, aoi, register)
    options = pipeline.Options(model, imagery)
    with pipeline.workspace(None, RESULTS, overwrite=False) as (files, space):
        files = files.fetching(space.folder, aoi, model, Reporter())
        later = files.later_image(after)
        job = pipeline.prepare(files.baseline(before, None, None, later), later, options, space)
    plan, layout, threads, loaded = job.plan, job.layout, job.threads, cast(Model, job.plan.model)
    for network in filter(None, (loaded, loaded.prescreen)):
        network.session()  # built once per run, so keep it out of the timed sample
    aligned = time.perf_counter()

    blocks = (replace(plan, block_size=SAMPLED_SIDE) if loaded.description.local else plan).blocks()
    sample = [blocks[i] for i in np.random.default_rng(0).permutation(len(blocks))[:SAMPLED_BLOCKS]]
    timed = list(on_threads(partial(_timed, plan), sample, threads))
    # Sum the blocks' own times: a small sample leaves cores idle, so wall time would be too long.
    results, seconds = [r for r, _ in timed if r], sum(own for _, own in timed) / threads
    scale = sum(block.area for block in blocks) / sum(block.area for block in sample)
    valid = sum(int((r.change[0] != NOT_ASSESSED).sum()) for r in results)
    stored = sum(len(deflated(bands)) for maps in results for bands in maps.named().values())
    pixel_area = layout.pixel_size**2
    facts = job.record.model_dump(mode="json", include={"inputs", "grid", "registration", "notes"})
    if not job.record.inputs.has_earlier_image:
        del facts["inputs"]["before"]
    return facts | {
        "overlap_m2": round(layout.overlap.area * pixel_area),
        "estimates": {
            "valid_overlap_m2": round(min(valid * scale, layout.overlap.area) * pixel_area),
            "seconds": math.ceil(aligned - options.started + seconds * scale),
            "disk_bytes": round(stored * scale * DISK_FACTOR) + 2**20,
            "blocks": len(plan.blocks()),
            "blocks_sampled": len(sample),
        },
    }


def _timed(plan: Plan, block: PixelBox) -> tuple[Percent | None, float]:
    started = time.perf_counter()
    return predict_block(plan, block), time.perf_counter() - started
