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
    """Train or fine-tune a model, and write it with its model card. Needs the `train` extra.

    Labels can come from datasets, a polygon layer over your own imagery, or a reviewed run. If
    training is interrupted, repeat the call to resume it.

    Args:
        datasets: Folders of labelled pairs or footprints, or the data root of a recipe. May be
            empty.
        output: The folder to write into.
        unchanged: Folders of image pairs that have no labels, and in which no building changed.
        before: With `labels` or `reviewed`: the before image, as `detect` takes it.
        after: With `labels` or `reviewed`: the after image.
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
        recipe: A recipe's name or TOML file. The other keywords override its settings.
        start_from: A model to fine-tune: a name such as "default", a path or an address.
        first_look: A low-resolution model that prescreens for the new one.
        steps: The training budget, in steps.
        epochs: The training budget, in epochs.
        minutes: The training budget, in minutes.
        seed: The random seed for the initial weights and the crops.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        split_by: How to split a dataset of two large rasters: by "area", or into random "tiles".
        ignore: The label value that marks pixels to ignore.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        devices: How many GPUs, or CPU processes, share each batch.
        threads: The most CPU threads to use. By default, one for each core.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A `Trained`, with the path of the `model` and its `description`, which includes the
        validation scores.

    Raises:
        RoofdiffError: If the data or recipe is invalid, pretrained weights cannot be downloaded,
            the loss is not finite, or `output` already holds results or cannot be written.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> trained = roofdiff.train("my-pairs/", "my-town/", start_from="open", minutes=10)
        >>> roofdiff.detect("2019.tif", "2024.tif", "changes/", model=trained.model)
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
