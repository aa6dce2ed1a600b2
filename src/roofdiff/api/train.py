"""`train`, from labelled imagery to a model file."""

from collections.abc import Mapping, Sequence
from typing import Any

from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, SplitBy, StrPath, as_paths
from roofdiff.imagery.single import ImageryOptions
from roofdiff.training.data.sources import Sources
from roofdiff.training.hardware import thread_limit
from roofdiff.training.recipe import load_recipe, overrides
from roofdiff.training.run import Trained, run


def train(
    datasets: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    unchanged: StrPath | Sequence[StrPath] = (),
    before: StrPath | None = None,
    after: StrPath | None = None,
    labels: StrPath | None = None,
    labelled_area: StrPath | None = None,
    image: StrPath | None = None,
    footprints: StrPath | None = None,
    bands: Sequence[int] | None = None,
    before_bands: Sequence[int] | None = None,
    after_bands: Sequence[int] | None = None,
    reviewed: StrPath | None = None,
    network: str | None = None,
    options: Mapping[str, Any] | None = None,
    recipe: StrPath | None = None,
    start_from: StrPath | None = None,
    first_look: StrPath | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    pixel_size: float | None = None,
    split_by: SplitBy | None = None,
    ignore: int | None = None,
    device: Device = "auto",
    devices: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: Progress = False,
) -> Trained:
    """Train a model, and leave `model.onnx` and its model card in `output`.

    The labels are folders of pairs, a polygon layer over two rasters, or a reviewed run. The same
    call continues an interrupted run.

    Args:
        datasets: Folders of labelled pairs or footprints, or the data root of a recipe. May be
            empty.
        output: The folder to write into.
        unchanged: Folders of image pairs that have no labels, and in which no building changed.
        before: With `labels` or `reviewed`: the before image, as `detect` takes it.
        after: The after image, likewise.
        labels: A polygon layer of the buildings that changed between `before` and `after`.
        labelled_area: Where the polygons are complete. By default, around their convex hull.
        image: A single image, whose buildings `footprints` labels.
        footprints: A layer of all the buildings in `image`.
        bands: The red, green and blue bands, numbered from 1; or one band, read as grey.
        before_bands: Like `bands`, for the before image only.
        after_bands: Like `bands`, for the after image only.
        reviewed: A run whose review decisions are the labels.
        network: A name from `models`, or "FILE.py:Class".
        options: Arguments for the network.
        recipe: A recipe's name or TOML file. The keywords that follow override it.
        start_from: A model to fine-tune: a name such as "default", a path or an address.
        first_look: A low-resolution model that prescreens for the new one.
        steps: The training budget, in steps.
        epochs: The training budget, in epochs.
        minutes: The training budget, in minutes.
        seed: The random seed for the initial weights and the crops.
        pixel_size: The resolution (GSD) in m/pixel, for images with no CRS.
        split_by: How two large rasters are split: by "area", or into random "tiles".
        ignore: The label value that means unknown.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        devices: How many GPUs, or CPU processes, share each batch.
        threads: The most CPU threads to use. By default, one for each core.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes events, or a `Reporter`.
    """
    given = overrides(
        steps,
        epochs,
        minutes,
        network=network,
        options=options,
        seed=seed,
        pixel_size=pixel_size,
        split_by=split_by,
        ignore=ignore,
        devices=devices,
    )
    settings = load_recipe(recipe or ("adapt" if start_from else "quick"), given)
    folders = [as_paths(datasets), as_paths(unchanged)]
    imagery = ImageryOptions(None, bands, before_bands, after_bands)
    sources = Sources(
        folders[0],
        folders[1],
        before,
        after,
        labels,
        labelled_area,
        reviewed,
        image,
        footprints,
        imagery,
    )
    reporter = Reporter.of(progress)
    with thread_limit(threads):
        return run(sources, settings, output, overwrite, reporter, start_from, first_look, device)
