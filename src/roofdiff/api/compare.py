"""Two models, or folders of masks, on the same pairs."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from roofdiff._support.parallel import sharing, usable_cores
from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, SplitBy, StrPath
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.inference.model import MODEL_FILE, bundled_names
from roofdiff.scoring.counts import PixelCounts, count_pixels
from roofdiff.scoring.predictors import Masks, ModelRun
from roofdiff.scoring.significance import Bootstrap, McNemar, paired_bootstrap


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes:
        first: The first side's pixel counts, with `f1` and the other scores from 0 to 1.
        second: The same for the second side.
        mcnemar: McNemar's test, with `chi2` and `p`.
        bootstrap: The `difference` in F1 (first minus second), its 95% interval from `low` to
            `high`, and whether it is `significant`.
        protocol: The dataset, the split, and the settings of each side.
    """

    first: PixelCounts
    second: PixelCounts
    mcnemar: McNemar
    bootstrap: Bootstrap
    protocol: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        """Return the result as `roofdiff compare --json` prints it."""
        return {
            "first": self.first.as_dict(),
            "second": self.second.as_dict(),
            "mcnemar": asdict(self.mcnemar) | {"chi2": self.mcnemar.chi2, "p": self.mcnemar.p},
            "bootstrap": asdict(self.bootstrap) | {"significant": self.bootstrap.significant},
            "protocol": self.protocol,
        }


def compare(
    dataset: StrPath,
    first: StrPath,
    second: StrPath,
    *,
    split: str = "test",
    split_by: SplitBy = "area",
    ignore: int | None = None,
    crop: int | None = None,
    pixel_size: float | None = None,
    device: Device = "auto",
    progress: Progress = False,
) -> Comparison:
    """Test whether one model, or folder of masks, is more accurate than another.

    Runs McNemar's test over pixels, and a paired bootstrap over scenes. Rely on the bootstrap,
    because McNemar's test assumes that pixels are independent.

    Args:
        dataset: A folder of labelled pairs.
        first: A model, or a folder of masks.
        second: The model or folder of masks to compare it with.
        split: "train", "val" or "test". A folder with no splits is used whole.
        split_by: How to split a dataset of two large rasters: by "area", or into random "tiles".
        ignore: The label value that marks pixels to ignore.
        crop: Run the model on separate square crops with this side in pixels, not on whole images.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A `Comparison`, with the pixel counts of both sides and the results of both tests.

    Raises:
        RoofdiffError: If the dataset lacks the split, a model cannot be loaded, or a mask is
            missing.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> result = roofdiff.compare("LEVIR-CD/", "my-model/", "open")
        >>> print(result.bootstrap.difference, result.bootstrap.significant)
    """
    split, pairs = Dataset.open(dataset, split_by, ignore).to_score(split)

    def open_predictor(name: StrPath) -> ModelRun | Masks:
        path = Path(name).expanduser()
        if name not in bundled_names() and path.is_dir() and not (path / MODEL_FILE).exists():
            return Masks.open(path, pairs)
        return ModelRun.load(name, device, pixel_size, crop)

    both = open_predictor(first), open_predictor(second)

    def score(pair: LabelledPair, threads: int) -> tuple[list[PixelCounts], int, int]:
        label, masks = pair.read_label(), [one.answer(pair, threads).found for one in both]
        a, b = ((mask == label.changed) & label.known for mask in masks)
        counts = [count_pixels(mask, label.changed, label.known) for mask in masks]
        return counts, int((a & ~b).sum()), int((b & ~a).sum())

    results = sharing(score, pairs, usable_cores())
    scored = Reporter.of(progress).track(results, "Comparing", len(pairs))
    counts, first_only, second_only = zip(*scored, strict=True)
    by_scene: list[dict[str, PixelCounts]] = [defaultdict(PixelCounts) for _ in both]
    for pair, sides in zip(pairs, counts, strict=True):
        for scenes, side in zip(by_scene, sides, strict=True):
            scenes[pair.scene] += side  # crops of one scene are not independent
    ours, theirs = (list(scenes.values()) for scenes in by_scene)
    protocol = {"dataset": os.fspath(dataset), "split": split, "pairs": len(pairs)}
    return Comparison(
        sum(ours, PixelCounts()),
        sum(theirs, PixelCounts()),
        McNemar(sum(first_only), sum(second_only)),
        paired_bootstrap(ours, theirs),
        protocol | {"first": both[0].protocol, "second": both[1].protocol},
    )
