"""All of `detect` on an 8192 px pair, against the forward pass alone of a ResNet-18 U-Net.

Any further options, such as --model, go to `detect`.
"""

import statistics
import tempfile
import time
from pathlib import Path

from common import arguments, conclude, measure_detect, tiled_pair

SIDE = 8192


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
    given, options = arguments(__doc__).parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        pair = tiled_pair(given.data, SIDE, Path(folder))
        run = measure_detect(*pair, Path(folder, "out"), *options)
    baseline, rate = baseline_rate(), SIDE**2 / run.seconds / 1e6
    km2 = run.record["areas_m2"]["assessed"] / 1e6
    print(
        f"baseline: {baseline:.2f} Mpx/s\ndetect: {run.seconds:.1f} s; {rate:.2f} Mpx/s;",
        f"{rate / baseline:.2f} times the baseline; {60 * km2 / run.seconds:.0f} km² a minute;",
        f"{run.peak_gb:.2f} GB\n  {run.record['timings_s']}\n  {run.record['counts']}",
    )
    fast = {f"{times} times the baseline": rate >= times * baseline for times in (3, 8)}
    conclude(fast | {"under 1.5 GB": run.peak_gb < 1.5})


if __name__ == "__main__":
    main()
