"""FC-EF, FC-Siam-conc and FC-Siam-diff (Daudt et al., 2018): one U-Net, three fusion methods."""

from itertools import chain, pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from roofdiff.networks.modules import TwoClasses, dates, resized, unit

DOWN = ((16, 16), (32, 32), (64, 64, 64), (128, 128, 128))
UP = ((128, 128, 64), (64, 64, 32), (32, 16), (16,))


class FullyConvolutional(nn.Module):
    local = True

    def __init__(self, join: Literal["early", "concatenate", "difference"]) -> None:
        super().__init__()
        self.join = join
        widths = [stage[-1] for stage in DOWN]
        inputs = [6 if join == "early" else 3, *widths[:-1]]
        self.down = nn.ModuleList(map(_units, inputs, DOWN))
        self.enlarge = nn.ModuleList(
            nn.ConvTranspose2d(width, width, 3, stride=2, padding=1, output_padding=1)
            for width in reversed(widths)
        )
        joined = [width * (3 if join == "concatenate" else 2) for width in reversed(widths)]
        self.up = nn.ModuleList(map(_units, joined, UP))
        self.classifier = TwoClasses(UP[-1][-1], 3)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        siamese = self.join != "early"
        maps, skips = torch.cat([before, after], dim=0 if siamese else 1) * 2 - 1, []
        for stage in self.down:
            maps = stage(maps)
            skips.append(self._joined(*dates(maps)) if siamese else maps)
            maps = max_pool2d(maps, 2)
        maps = dates(maps)[1] if siamese else maps
        for enlarge, stage, skip in zip(self.enlarge, self.up, reversed(skips), strict=True):
            maps = stage(torch.cat([resized(enlarge(maps), skip, "nearest"), skip], dim=1))
        logits: Tensor = self.classifier(maps)
        return logits

    def _joined(self, earlier: Tensor, later: Tensor) -> Tensor:
        if self.join == "difference":
            return (earlier - later).abs()
        return torch.cat([earlier, later], dim=1)


def _units(inputs: int, widths: tuple[int, ...]) -> nn.Module:
    stages = ([*unit(*ends, bias=True), nn.Dropout2d(0.2)] for ends in pairwise((inputs, *widths)))
    return nn.Sequential(*chain(*stages))
