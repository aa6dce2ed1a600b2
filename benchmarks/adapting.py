"""Three minutes of adapting the bundled model on half of some pairs, scored on the other half.

Pairs go to the halves in turn, in order of their changed area. Both ways round are pooled.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from common import conclude

import roofdiff
from roofdiff.datasets.dataset import Dataset
from roofdiff.scoring.counts import PixelCounts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a few labelled pairs from another place")
    parser.add_argument("--pixel-size", type=float, default=0.25)
    options = parser.parse_args()
    _, pairs = Dataset.open(options.data).to_score("test")
    pairs.sort(key=lambda pair: -pair.read_label().changed.sum())
    size, pooled = {"pixel_size": options.pixel_size}, [PixelCounts(), PixelCounts()]
    with tempfile.TemporaryDirectory() as folder:
        halves = [Path(folder, name) for name in ("first", "second")]
        for index, pair in enumerate(pairs):
            for part, path in {"A": pair.before, "B": pair.after, "label": pair.label}.items():
                (target := halves[index % 2] / part).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
        for taught, scored in (halves, halves[::-1]):
            output = taught.with_suffix(".model")
            tuned = roofdiff.train(taught, output, start_from="default", minutes=3, **size)
            counts = [
                roofdiff.evaluate(scored, model=m, **size).pixels for m in ("default", output)
            ]
            pooled = [total + part for total, part in zip(pooled, counts, strict=True)]
            print(
                f"{scored.name} half: F1 {100 * counts[0].f1:.2f} to {100 * counts[1].f1:.2f};",
                f"{tuned.description.training['steps']} steps; held out {tuned.description.scores}",
                flush=True,
            )
    before, after = (100 * counts.f1 for counts in pooled)
    conclude({f"pooled F1 {before:.2f} to {after:.2f}, a gain of at least 3": after >= before + 3})


if __name__ == "__main__":
    main()
