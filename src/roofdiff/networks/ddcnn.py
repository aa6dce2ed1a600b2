"""DDCNN: a nested U-Net with attention, whose output is gated by the image difference."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu

from roofdiff.networks.contract import pixel_errors, weighted_mean
from roofdiff.networks.modules import linear_unit, resized, unit

WIDTHS = 64, 128, 256, 512, 1024


class DDCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(Double(*ends) for ends in pairwise([6, *WIDTHS]))
        # Column by column, so that both inputs of a node are ready.
        self.levels = [
            level for column in range(1, len(WIDTHS)) for level in range(len(WIDTHS) - column)
        ]
        self.nodes = nn.ModuleList(Attention(WIDTHS[level]) for level in self.levels)
        self.difference = Double(3, WIDTHS[0])
        self.classifier = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        rows = [self.down[0](torch.cat([before, after], dim=1))]
        for block in list(self.down)[1:]:
            rows.append(block(max_pool2d(rows[-1], 2)))
        for level, node in zip(self.levels, self.nodes, strict=True):
            rows[level] = node(rows[level + 1], rows[level])
        logits: Tensor = self.classifier(rows[0] * self.difference(before - after))
        return logits

    def loss(self, outputs: Tensor, changed: Tensor, weight: Tensor) -> Tensor:
        """Return the cross-entropy. This is our choice: the authors' loss is not known."""
        return weighted_mean(pixel_errors(outputs, changed), weight)


class Double(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = unit(inputs, width, bias=True), unit(width, width, bias=True)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.first(maps)
        return torch.add(maps, self.second(maps))


class Attention(nn.Module):
    """Fuses a coarse map, with twice the channels, with an attention-gated fine map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_coarse = linear_unit(2 * width, width // 2, 3)
        self.from_fine = linear_unit(width, width // 2, 3)
        self.mask = nn.Sequential(linear_unit(width // 2, 1, 3), nn.Sigmoid())
        self.weigh = unit(2 * width, width, 1)
        self.fine = linear_unit(width, width, 3, bias=False)
        self.join = nn.Sequential(Double(3 * width, width), nn.BatchNorm2d(width), nn.ReLU())

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = resized(coarse, fine, "nearest")
        mask = self.mask(relu(self.from_coarse(enlarged) + self.from_fine(fine)))
        attended = self.fine(fine) * mask * self.weigh(coarse.mean((2, 3), keepdim=True))
        joined: Tensor = self.join(torch.cat([enlarged, attended], dim=1))
        return joined
