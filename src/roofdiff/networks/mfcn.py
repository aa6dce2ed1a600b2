"""MFCN: a small U-Net on the two stacked images, with multiscale convolution blocks."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d

from roofdiff.networks.modules import resized

L2_PENALTY = 0.05  # on the convolutions' parameters


class MFCN(nn.Module):
    channels = "classes"

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            _units(*widths)
            for widths in ((6, 16, 16), (16, 32, 32), (32, 64, 64, 64), (64, 128, 128, 128))
        )
        self.after_skip = nn.ModuleList(
            [Multiscale(16), nn.Identity(), Multiscale(64), Multiscale(128)]
        )
        self.up = nn.ModuleList(
            [
                Up(_units(128, 128), 128, _units(128, 128, 128, 64)),
                Up(_units(64, 64), 64, nn.Sequential(Multiscale(64), _units(64, 64, 64, 32))),
                Up(nn.Identity(), 32, nn.Sequential(Multiscale(32), _units(32, 32, 16))),
                Up(nn.Identity(), 16, _units(16, 16, 2), dropout=0),
            ]
        )
        for weight in self._convolutions():
            nn.init.normal_(weight)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        maps, skips = torch.cat([_standardised(before), _standardised(after)], dim=1), []
        for down, after_skip in zip(self.down, self.after_skip, strict=True):
            skips.append(down(maps))
            maps = max_pool2d(after_skip(skips[-1]), 2)
        for up in self.up:
            maps = up(maps, skips.pop())
        return maps

    def loss(self, outputs: Tensor, changed: Tensor, weight: Tensor) -> Tensor:
        """Return the published loss divided by the pixel count, to suit usual learning rates."""
        logits = outputs.float() - outputs.float().flip(1)
        targets = torch.stack([1 - changed, changed], 1)
        marked, rest = (weight * changed).sum(), (weight * (1 - changed)).sum()
        ratio = torch.where(marked >= 1, rest / marked.clamp(min=1), 1)
        weight, found = weight[:, None], logits.sigmoid()
        errors = binary_cross_entropy_with_logits(
            logits, targets, weight, reduction="sum", pos_weight=ratio
        )
        dice = 1 - 2 * (weight * found * targets).sum() / (
            (weight * (targets + found / 2)).sum() + 1e-6
        )
        penalty = L2_PENALTY * torch.stack([w.square().sum() for w in self._convolutions()]).sum()
        return (errors + dice / 2 + penalty) / changed.numel()

    def _convolutions(self) -> list[nn.Parameter]:
        layers = (m for m in self.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d))
        return [weight for layer in layers for weight in layer.parameters()]


class Multiscale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        wider = (nn.Conv2d(half, half, kernel, padding=kernel // 2) for kernel in (3, 5))
        self.paths = nn.ModuleList(
            [
                nn.Conv2d(width, half, 1),
                *(nn.Sequential(nn.Conv2d(width, half, 1), layer) for layer in wider),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), nn.Conv2d(width, width, 1)),
            ]
        )
        self.join = _normalised(nn.Conv2d(5 * half, width, 1))

    def forward(self, maps: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([path(maps) for path in self.paths], dim=1))
        return joined


class Up(nn.Module):
    def __init__(
        self, first: nn.Module, width: int, then: nn.Module, dropout: float = 0.02
    ) -> None:
        super().__init__()
        enlarge = _normalised(nn.ConvTranspose2d(width, width, 3, 2, 1, output_padding=1))
        self.enlarge = nn.Sequential(first, enlarge, nn.Dropout(dropout))
        self.join = nn.Sequential(nn.Conv2d(2 * width, width, 1), then)

    def forward(self, maps: Tensor, skip: Tensor) -> Tensor:
        enlarged = resized(self.enlarge(maps), skip, "nearest")
        joined: Tensor = self.join(torch.cat([enlarged, skip], dim=1))
        return joined


def _units(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(_normalised(nn.Conv2d(a, b, 3, padding=1)) for a, b in pairwise(widths)))


def _normalised(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels, eps=1e-3), nn.ReLU())


def _standardised(images: Tensor) -> Tensor:
    centred = images - images.mean((1, 2, 3), keepdim=True)
    return centred / (centred.square().mean((1, 2, 3), keepdim=True) + 1e-6).sqrt()
