"""SNUNet-CD (Fang et al., 2021): a Siamese nested U-Net with ensemble channel attention."""

from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu

from roofdiff.networks.modules import ChannelAttention, TwoClasses, dates, resized

LEVELS = 5


class SNUNet(nn.Module):
    def __init__(self, width: Annotated[int, Field(ge=4)] = 32) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVELS)]
        self.down = nn.ModuleList(Block(*sizes) for sizes in pairwise([3, *widths]))
        # Column by column, so that all of a node's inputs come before it.
        self.levels = [level for column in range(1, LEVELS) for level in range(LEVELS - column)]
        self.nodes = nn.ModuleList(
            Node(widths[level], earlier=self.levels[:index].count(level))
            for index, level in enumerate(self.levels)
        )
        self.within = ChannelAttention(width, 4)
        self.between = ChannelAttention(4 * width, 16)
        self.classifier = TwoClasses(4 * width, 1)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        maps, rows = torch.cat([before, after]) * 2 - 1, []
        *shared, deepest = self.down
        for block in shared:
            maps = block(maps)
            rows.append(list(dates(maps)))
            maps = max_pool2d(maps, 2)
        rows.append([deepest(dates(maps)[1])])
        for level, node in zip(self.levels, self.nodes, strict=True):
            rows[level].append(node(rows[level], rows[level + 1][-1]))
        first, second, third, fourth = outputs = rows[0][2:]
        joined = torch.cat(outputs, dim=1)
        within = self.within(first + second + third + fourth).repeat(1, 4, 1, 1)
        logits: Tensor = self.classifier(self.between(joined) * (joined + within))
        return logits


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, width, 3, padding=1)
        self.rest = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.BatchNorm2d(width),
        )

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.first(maps)
        return relu(maps + self.rest(maps))


class Node(nn.Module):
    """Fuses both images' features, the `earlier` nodes of its level, and the node below."""

    def __init__(self, width: int, earlier: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(2 * width, 2 * width, 2, stride=2)
        self.block = Block((4 + earlier) * width, width)

    def forward(self, row: list[Tensor], below: Tensor) -> Tensor:
        enlarged = resized(self.enlarge(below), row[0], "nearest")
        maps: Tensor = self.block(torch.cat([*row, enlarged], dim=1))
        return maps
