"""All of `detect` on 8192 px pairs, against the forward pass alone of a ResNet-18 U-Net.

Any further options, such as --model, go to `detect`.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from common import conclude, measure_detect, tiled_pair

SIDE = 8192
# The folder, the ratio that is guarded (low enough to allow for noise), and the goal.
PAIRS = {"much built": ("levir", 4.3, 5), "nothing changed": ("xbd", 6.5, 8)}


def baseline_rate() -> float:
    """Megapixels a second: PyTorch float32, channels-last, batches of four 256 px tiles."""
    import segmentation_models_pytorch as smp
    import torch

    network = smp.Unet("resnet18", encoder_weights=None, in_channels=6).eval()
    network.to(memory_format=torch.channels_last)
    tiles = torch.rand(4, 6, 256, 256).to(memory_format=torch.channels_last)
    seconds = []
    with torch.inference_mode():
        for _ in range(25):
            started = time.perf_counter()
            network(tiles)
            seconds.append(time.perf_counter() - started)
    return 4 * 256**2 / statistics.median(seconds[5:]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders levir and xbd")
    given, options = parser.parse_known_args()
    runs, targets = {}, {}
    for name, (folder, *_) in PAIRS.items():
        with tempfile.TemporaryDirectory() as scratch:
            pair = tiled_pair(given.data / folder, SIDE, Path(scratch), quiet=folder == "xbd")
            runs[name] = measure_detect(*pair, Path(scratch, "out"), *options)
    print(f"baseline: {(baseline := baseline_rate()):.2f} Mpx/s")
    for name, run in runs.items():
        rate, km2 = SIDE**2 / run.seconds / 1e6, run.record["areas_m2"]["assessed"] / 1e6
        print(
            f"{name}: {run.seconds:.1f} s; {rate:.2f} Mpx/s; {60 * km2 / run.seconds:.0f} km² a",
            f"minute; {run.peak_gb:.2f} GB\n  {run.record['timings_s']}\n  {run.record['counts']}",
        )
        _, guarded, goal = PAIRS[name]
        title = f"{name}: {rate / baseline:.2f} times the baseline, of {guarded} (goal {goal})"
        targets |= {title: rate >= guarded * baseline, f"{name}: under 1.1 GB": run.peak_gb < 1.1}
    conclude(targets)


if __name__ == "__main__":
    main()
