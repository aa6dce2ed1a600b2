"""DFANet: deep feature attention and a Transformer on a Siamese ResNet-18."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from roofdiff.networks.modules import ChannelAttention, TwoClasses, dates, resized, unit
from roofdiff.networks.resnet import ResNet18
from roofdiff.networks.transformer import TokenTransformer

WIDTH = 32
REDUCTION = 16


class DFANet(nn.Module):
    """DFANet, the Deep Feature Attention Network for building change detection.

    To replace a module, override `make_attention`, `make_gate` or `make_context` in a subclass.
    Each returns a module that keeps the shape of a feature map: batch, channels, height, width.

    Args:
        pretrained: Whether the ResNet-18 encoder starts from ImageNet weights.
        scam: Whether to use spatial-channel attention (the paper's Table 5).
        gated: Whether to use gated convolutions (Table 5).
        transformer: Whether to use the Transformer (Table 5).
        gate_kernel: The kernel size of the gated convolutions.
        encoder_depth: The number of Transformer encoder layers (Table 6).
        decoder_depth: The number of Transformer decoder layers (Table 6).
        tokens: The number of Transformer tokens, or "pixels" for one token per pixel.

    Raises:
        RoofdiffError: If the pretrained weights cannot be downloaded.

    Examples:
        >>> logits = DFANet(pretrained=False)(*torch.rand(2, 1, 3, 256, 256))
    """

    def __init__(
        self,
        pretrained: bool = True,
        scam: bool = True,
        gated: bool = True,
        transformer: bool = True,
        gate_kernel: Literal[1, 3] = 3,
        encoder_depth: PositiveInt = 1,
        decoder_depth: PositiveInt = 1,
        tokens: PositiveInt | Literal["pixels"] = 4,
    ) -> None:
        super().__init__()
        self.gate_kernel, self.tokens = gate_kernel, tokens
        self.encoder_depth, self.decoder_depth = encoder_depth, decoder_depth
        self.encoder = ResNet18(pretrained)
        self.stages = nn.ModuleList(
            nn.Sequential(
                unit(2 * channels, channels, 1),
                self.make_attention(channels) if scam else nn.Identity(),
                self.make_gate(channels) if gated else nn.Identity(),
            )
            for channels in self.encoder.channels
        )
        self.fuse = nn.Conv2d(sum(self.encoder.channels), WIDTH, 3, padding=1)
        self.context = self.make_context(WIDTH) if transformer else nn.Identity()
        self.classifier = nn.Sequential(unit(WIDTH, WIDTH), TwoClasses(WIDTH, 3))

    def make_attention(self, channels: int) -> nn.Module:
        """Return the attention module of one encoder stage."""
        return SCAM(channels)

    def make_gate(self, channels: int) -> nn.Module:
        """Return the gated convolution of one encoder stage."""
        return GatedConv(channels, self.gate_kernel)

    def make_context(self, channels: int) -> nn.Module:
        """Return the module that adds global context to the fused features."""
        return TokenTransformer(channels, self.encoder_depth, self.decoder_depth, self.tokens)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        """Return change logits with one channel, from two batches of RGB images from 0 to 1."""
        levels = self.encoder(torch.cat([before, after]))
        *finer, fused = (
            stage(torch.cat(dates(maps), dim=1))
            for stage, maps in zip(self.stages, levels, strict=True)
        )
        for maps in reversed(finer):
            fused = torch.cat([maps, resized(fused, maps)], dim=1)
        logits: Tensor = self.classifier(resized(self.context(self.fuse(fused)), before))
        return logits


class SCAM(nn.Module):
    """Channel attention (eq. 1-3, 5), then residual large-kernel spatial attention (eq. 4, 6)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = ChannelAttention(channels, min(REDUCTION, channels))
        self.spatial = nn.Sequential(
            nn.Conv2d(channels, channels, 5, padding=2, groups=channels),
            Float32Conv(channels, channels, 7, padding=9, dilation=3, groups=channels),
            nn.Conv2d(channels, channels, 1),
        )

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.channel(maps) * maps
        return torch.addcmul(maps, self.spatial(maps), maps)


class Float32Conv(nn.Conv2d):
    """Runs in float32 under mixed precision on a CPU.

    In channels-last bfloat16 on a CPU, PyTorch 2.14 computes a wrong gradient for the weights of a
    dilated depthwise convolution.
    """

    def forward(self, maps: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(maps)
        with torch.autocast("cpu", enabled=False):
            return super().forward(maps.float())


class GatedConv(nn.Module):
    """A feature convolution, multiplied by the sigmoid of a gating convolution (Figure 3)."""

    def __init__(self, channels: int, kernel: int = 3) -> None:
        super().__init__()
        self.feature, self.gate = (
            nn.Conv2d(channels, channels, kernel, padding=kernel // 2) for _ in range(2)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.sigmoid(self.gate(maps)).mul(self.feature(maps))
