"""Data echoing (Choi et al., 2019): reusing recent batches, each time in a new view and light."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

Lesson = dict[str, Tensor]  # a batch of square crops: its images and its targets, by name

KEPT_BATCHES = 64
# The views that a recipe's `turns` allows: 0 to 3 are quarter turns, and 4 to 7 mirror them.
VIEWS = {"any": range(8), "flips": range(0, 8, 2), "none": range(1)}
GAMMA_SPREAD, GAIN_SPREAD = 0.1, 0.04  # standard deviations of their logarithms


class Echo:
    def __init__(self, uses: int, turns: str) -> None:
        self.uses, self.views = uses, VIEWS[turns]
        self.recent = deque[Lesson](maxlen=KEPT_BATCHES)

    def __call__(self, lesson: Lesson, step: int) -> Lesson:
        """Return the lesson joined with `uses - 1` recent ones."""
        self.recent.append(lesson)
        choices = len(self.recent), len(self.views)
        draws = np.random.default_rng(step).integers(choices, size=(self.uses - 1, 2))
        echoes = [
            {name: _varied(self.views[view], crops) for name, crops in self.recent[index].items()}
            for index, view in draws.tolist()
        ]
        return {name: torch.cat([one[name] for one in (lesson, *echoes)]) for name in lesson}


def _varied(view: int, crops: Tensor) -> Tensor:
    """Return the crops in one of a square's eight views. Images are 8-bit, with RGB last."""
    is_image = crops.dtype == torch.uint8
    axes = (-3, -2) if is_image else (-2, -1)
    crops = (crops.flip(axes[0]) if view >= 4 else crops).rot90(view, axes)
    if not is_image:
        return crops
    noise = torch.randn(*crops.shape[:-3], 1, 1, 4, device=crops.device)
    gamma, gain = (GAMMA_SPREAD * noise[..., :1]).exp(), (GAIN_SPREAD * noise[..., 1:]).exp()
    return (255 * gain * (crops / 255) ** gamma).round().clamp(max=255).byte()
