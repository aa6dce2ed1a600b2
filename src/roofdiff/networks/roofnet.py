"""roofnet: a small Siamese network that knows the direction of a change."""

import torch
from torch import Tensor, nn

from roofdiff.networks.modules import RARE, ResNet18, dates, resized, unit


class RoofNet(nn.Module):
    """Asks one question in both orders: which roofs does this date have that the other lacks?

    The dates travel in one batch through the same layers, so swapping them exchanges the two
    outputs (appeared, disappeared) exactly, after int8 quantisation too.
    """

    local = True

    def __init__(
        self,
        pretrained: bool = True,
        blocks: tuple[int, int, int] = (1, 1, 2),
        widths: tuple[int, int, int] = (32, 48, 64),
    ) -> None:
        super().__init__()
        self.encoder = ResNet18(pretrained, blocks)
        # The stem's edge and colour filters suit any photograph, and are the dearest to train.
        self.encoder.stem.requires_grad_(False)
        self.project = nn.ModuleList(
            unit(channels, width, 1)
            for channels, width in zip(self.encoder.channels, widths, strict=True)
        )
        self.compare = nn.ModuleList(
            unit(2 * width + coarser, width, 3)
            for width, coarser in zip(widths, [*widths[1:], 0], strict=True)
        )
        logits = nn.Conv2d(widths[0], 4, 3, padding=1)
        logits.bias = nn.Parameter(torch.full((4,), RARE))
        self.head = nn.Sequential(logits, nn.PixelShuffle(2))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        levels = self.encoder(torch.cat([after, before]))
        found: list[Tensor] = []
        for level in reversed(range(len(levels))):
            this = self.project[level](levels[level])
            other = torch.cat(dates(this)[::-1])
            coarser = [resized(maps, this, "nearest") for maps in found]
            found = [self.compare[level](torch.cat([this, other, *coarser], dim=1))]
        return torch.cat(dates(resized(self.head(found[0]), before)), dim=1)
