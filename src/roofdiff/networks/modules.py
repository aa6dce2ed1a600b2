"""Layers that several networks use."""

from typing import Any

import timm
import torch
from huggingface_hub import constants as hub
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn.functional import interpolate

from roofdiff.errors import RoofdiffError

INITIAL_LOGIT = -3.0  # the initial bias of the change output


def imagenet_model(name: str, pretrained: bool, **options: Any) -> nn.Module:
    """Return a timm network, with its ImageNet weights (downloaded if need be) if `pretrained`."""
    # Send no telemetry to the Hugging Face Hub.
    hub.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        if not pretrained:
            raise
        cause = f"its pretrained weights could not be downloaded ({error})"
        fix = (
            "Connect to huggingface.co once, or pass `start_from`. To start from scratch, set "
            "pretrained = false in a recipe."
        )
        raise RoofdiffError(name, cause, fix) from error


def linear_unit(
    inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, bias: bool = True
) -> nn.Sequential:
    """Return a convolution and batch normalisation that keep the spatial size."""
    layer = nn.Conv2d(inputs, outputs, kernel, 1, dilation * (kernel // 2), dilation, bias=bias)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def unit(
    inputs: int, outputs: int, kernel: int = 3, dilation: int = 1, bias: bool = False
) -> nn.Sequential:
    """Return a `linear_unit` followed by a ReLU."""
    return linear_unit(inputs, outputs, kernel, dilation, bias).append(nn.ReLU(inplace=True))


def aligned(maps: Tensor, like: Tensor) -> Tensor:
    """Return `maps` resized bilinearly to the size of `like`, with `align_corners=True`."""
    resampled: Tensor = interpolate(maps, size=like.shape[2:], mode="bilinear", align_corners=True)
    return resampled


def distance(one: Tensor, other: Tensor) -> Tensor:
    """Return the Euclidean distance between two embeddings at each pixel."""
    return ((one - other).float().square().sum(dim=1, keepdim=True) + 1e-8).sqrt()


def resized(maps: Tensor, like: Tensor, mode: str = "bilinear") -> Tensor:
    resampled: Tensor = interpolate(maps, size=like.shape[2:], mode=mode)
    return resampled


def dates(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Split a batch that stacks both images of each pair into its first and second halves."""
    pairs = maps.shape[0] // 2
    return maps[:pairs], maps[pairs:]


class TwoClasses(nn.Conv2d):
    """A two-class head that returns the logits' difference, whose sigmoid equals their softmax."""

    def __init__(self, inputs: int, kernel: int) -> None:
        super().__init__(inputs, 2, kernel, padding=kernel // 2)
        self.bias = nn.Parameter(torch.tensor([0.0, INITIAL_LOGIT]))

    def forward(self, maps: Tensor) -> Tensor:
        logits = super().forward(maps)
        return logits[:, 1:] - logits[:, :1]


class ChannelAttention(nn.Module):
    """A weight for each channel, from one MLP of both its mean and its maximum."""

    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(channels, channels // reduction, bias=False),
            nn.ReLU(),
            nn.Linear(channels // reduction, channels, bias=False),
        )

    def forward(self, maps: Tensor) -> Tensor:
        summary = self.mlp(maps.mean((2, 3))) + self.mlp(maps.amax((2, 3)))
        return torch.sigmoid(summary)[..., None, None]


class CBAM(nn.Module):
    """Channel attention followed by spatial attention (Woo et al., 2018)."""

    def __init__(self, channels: int, reduction: int, bias: bool = False) -> None:
        super().__init__()
        self.channel = ChannelAttention(channels, reduction)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=bias)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.channel(maps) * maps
        summary = torch.cat([maps.mean(1, keepdim=True), maps.amax(1, keepdim=True)], dim=1)
        return torch.sigmoid(self.spatial(summary)).mul(maps)


class ImageNetScaling(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1))

    def scaled(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std
