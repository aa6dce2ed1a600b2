"""All of `detect` on an 8192 px pair, against the forward pass alone of a ResNet-18 U-Net."""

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
    data = arguments(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        run = measure_detect(*tiled_pair(data, SIDE, Path(folder)), Path(folder, "out"))
    rate, baseline = SIDE**2 / run.seconds / 1e6, baseline_rate()
    print(f"detect    {rate:.2f} Mpx/s; {run.seconds:.1f} s; {run.peak_gb:.2f} GB")
    print(f"stages    {run.record['timings_s']}; buildings {run.record['counts']}")
    print(f"baseline  {baseline:.2f} Mpx/s; ratio {rate / baseline:.2f}")
    conclude({"3 times the baseline": rate >= 3 * baseline, "under 1.5 GB": run.peak_gb < 1.5})


if __name__ == "__main__":
    main()
