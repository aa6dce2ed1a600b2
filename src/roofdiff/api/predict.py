"""`predict`: a change mask for each pair in a folder. No labels are needed."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roofdiff._support.parallel import sharing, usable_cores
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath
from roofdiff._support.workspace import Results, claim
from roofdiff.datasets.dataset import Dataset, require_files
from roofdiff.datasets.folders import unlabelled_in
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.scoring.figures import save_png
from roofdiff.scoring.predictors import ModelRun

RECORD = "predictions.json"


@dataclass(frozen=True)
class Predicted:
    """The result of `predict`.

    Attributes:
        folder: The output folder.
        files: The path of each mask.
    """

    folder: Path
    files: list[Path]


def predict(
    dataset: StrPath,
    output: StrPath,
    *,
    model: StrPath = "default",
    split: str = "test",
    crop: int | None = None,
    pixel_size: float | None = None,
    threshold: float | None = None,
    min_area: float = DEFAULT_MIN_AREA,
    square: bool = True,
    register: bool = True,
    first_look: bool = True,
    device: Device = "auto",
    overwrite: bool = False,
    progress: Progress = False,
) -> Predicted:
    """Write a change mask for each image pair in a folder.

    Each mask is a PNG file named after its pair. It is 255 on the buildings that `detect` would
    report, and 0 elsewhere.

    Args:
        dataset: A folder of pairs, in any layout that `evaluate` takes, with or without labels.
        output: The folder to write into.
        model: A bundled model's name, a `model.onnx` file, its folder, or its address.
        split: "train", "val" or "test". A folder with no splits is used whole.
        crop: Run the model on separate square crops with this side in pixels, not on whole images.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        threshold: The lowest probability that counts as change. By default, the model's.
        min_area: The smallest building to keep, in square metres.
        square: Whether to regularise outlines, with right angles where they fit.
        register: Whether to co-register the images: measure their offset and correct it.
        first_look: Whether to skip areas where low-resolution prescreening finds nothing.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A `Predicted`, with the `folder` and the mask `files`.

    Raises:
        RoofdiffError: If the pairs or the model cannot be read, or `output` already holds results
            or cannot be written.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> masks = roofdiff.predict("pairs/", "masks/", model="my-model/")
        >>> print(len(masks.files))
    """
    root = Path(dataset).expanduser()
    pairs = unlabelled_in(root, split) if root.is_dir() else []
    pairs = require_files(root, pairs) or Dataset.open(root).to_score(split)[1]
    run = ModelRun.load(
        model,
        device,
        pixel_size,
        crop,
        threshold=threshold,
        min_area=min_area,
        square=square,
        register=register,
        first_look=first_look,
    )
    names = tuple(f"{pair.name}.png" for pair in pairs)
    with claim(output, Results(names, RECORD, '"model_sha256"', True), overwrite) as space:

        def write(pair: LabelledPair, threads: int) -> None:
            mask = run.answer(pair, threads).found * np.uint8(255)
            save_png(space.staging / f"{pair.name}.png", mask)

        written = sharing(write, pairs, usable_cores())
        list(Reporter.of(progress).track(written, "Predicting", len(pairs)))
        record = {"format_version": 1, **run.protocol, "files": [*names, RECORD]}
        (space.staging / RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        space.publish()
    return Predicted(space.folder, [space.folder / name for name in names])
