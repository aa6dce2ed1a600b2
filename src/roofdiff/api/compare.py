"""Two models, or folders of masks, on the same pairs."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff._support.progress import track
from roofdiff._support.types import StrPath
from roofdiff.buildings.tracing import DEFAULT_MIN_AREA, Rules
from roofdiff.datasets.dataset import Dataset, SplitBy
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.inference.model import MODEL_FILE, Device, Model, bundled_names
from roofdiff.scoring.contenders import Masks, ModelRun
from roofdiff.scoring.counts import PixelCounts, count_pixels
from roofdiff.scoring.significance import Bootstrap, McNemar, paired_bootstrap


@dataclass(frozen=True)
class Comparison:
    first: PixelCounts
    second: PixelCounts
    mcnemar: McNemar
    bootstrap: Bootstrap
    protocol: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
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
    progress: bool = False,
) -> Comparison:
    """McNemar's test over pixels, and a paired bootstrap over scenes, which is the one to trust."""
    split, pairs = Dataset.open(dataset, split_by, ignore).to_score(split)

    def contender(name: StrPath) -> ModelRun | Masks:
        path = Path(name).expanduser()
        if name not in bundled_names() and path.is_dir() and not (path / MODEL_FILE).exists():
            return Masks.open(path, pairs)
        model = Model.load(name, device)
        rules = Rules(model.description.threshold, DEFAULT_MIN_AREA, square=True)
        return ModelRun(model, rules, pixel_size, True, crop)

    both = contender(first), contender(second)

    def score(pair: LabelledPair) -> tuple[list[PixelCounts], int, int]:
        label, masks = pair.read_label(), [one.answer(pair).found for one in both]
        a, b = ((mask == label.changed) & label.known for mask in masks)
        counts = [count_pixels(mask, label.changed, label.known) for mask in masks]
        return counts, int((a & ~b).sum()), int((b & ~a).sum())

    scored = track(on_threads(score, pairs, usable_cores()), "Comparing", len(pairs), progress)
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
