"""roofnet: a small Siamese network that knows the direction of a change."""

from collections.abc import Sequence

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn.functional import interpolate

ENCODER = "resnet18.tv_in1k"


class RoofNet(nn.Module):
    """Asks one question in both orders: which roofs does this date have that the other lacks?

    The dates travel in one batch through the same layers, so swapping them exchanges the two
    outputs (appeared, disappeared) exactly, after int8 quantisation too.
    """

    def __init__(
        self,
        pretrained: bool = True,
        blocks: Sequence[int] = (1, 1, 2),
        widths: Sequence[int] = (32, 48, 64),
    ) -> None:
        super().__init__()
        self.encoder = Encoder(pretrained, blocks)
        self.project = nn.ModuleList(
            _unit(channels, width, 1)
            for channels, width in zip(self.encoder.channels, widths, strict=True)
        )
        self.compare = nn.ModuleList(
            _unit(2 * width + coarser, width, 3)
            for width, coarser in zip(widths, [*widths[1:], 0], strict=True)
        )
        logits = nn.Conv2d(widths[0], 4, 3, padding=1)
        logits.bias = nn.Parameter(torch.full((4,), -3.0))  # change is rare
        self.head = nn.Sequential(logits, nn.PixelShuffle(2))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        pairs = before.shape[0]
        levels = self.encoder(torch.cat([after, before]))
        found: list[Tensor] = []
        for level in reversed(range(len(levels))):
            this = self.project[level](levels[level])
            other = torch.cat([this[pairs:], this[:pairs]])
            coarser = [interpolate(maps, size=this.shape[2:]) for maps in found]
            found = [self.compare[level](torch.cat([this, other, *coarser], dim=1))]
        logits = interpolate(self.head(found[0]), size=before.shape[2:], mode="bilinear")
        return torch.cat([logits[:pairs], logits[pairs:]], dim=1)


class Encoder(nn.Module):
    """The first blocks of ResNet-18's first stages: maps at 1/4, 1/8 and 1/16 size."""

    mean: Tensor
    std: Tensor

    def __init__(self, pretrained: bool, blocks: Sequence[int]) -> None:
        super().__init__()
        layers = dict(timm.create_model(ENCODER, pretrained=pretrained).named_children())
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1))
        # The stem's edge and colour filters suit any photograph, and are the dearest to train.
        self.stem = nn.Sequential(*(layers[name] for name in ("conv1", "bn1", "act1", "maxpool")))
        self.stem.requires_grad_(False)
        self.stages = nn.ModuleList(
            nn.Sequential(*list(layers[f"layer{stage}"].children())[:count])
            for stage, count in enumerate(blocks, start=1)
        )
        self.channels = [64 * 2**stage for stage in range(len(blocks))]

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem((images - self.mean) / self.std)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


def _unit(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
