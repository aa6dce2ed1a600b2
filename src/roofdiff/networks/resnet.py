"""The ResNet-18 encoder that several networks share."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from roofdiff.networks.modules import ImageNetScaling, imagenet_model

RESNET = "resnet18.tv_in1k"


class ResNet18(ImageNetScaling):
    """ResNet-18 cut to `blocks[i]` blocks in stage i. Returns each stage's feature map."""

    def __init__(
        self, pretrained: bool, blocks: tuple[int, ...] = (2, 2, 2, 2), last_stride: int = 2
    ) -> None:
        super().__init__()
        layers = dict(imagenet_model(RESNET, pretrained).named_children())
        self.stem = nn.Sequential(*(layers[name] for name in ("conv1", "bn1", "act1", "maxpool")))
        self.stages = nn.ModuleList(
            nn.Sequential(*list(layers[f"layer{stage}"].children())[:count])
            for stage, count in enumerate(blocks, start=1)
        )
        for layer in self.stages[-1].modules():
            if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2):
                layer.stride = (last_stride, last_stride)
        self.channels = [64 * 2**stage for stage in range(len(blocks))]
        self.strides = [4 * 2**stage for stage in range(len(blocks))]

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(self.scaled(images))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def narrow(self, stem: int, stage_widths: Sequence[int], block_widths: Sequence[int]) -> None:
        """Prune in place to each layer's first channels, and the centre of the stem's filters."""
        widths = zip([*stage_widths, *block_widths], 2 * self.channels, strict=True)
        if any(width > most for width, most in widths):
            raise ValueError(
                f"the encoder's stages can have at most {tuple(self.channels)} channels"
            )
        parts: Any = self  # PyTorch types the items of its containers as bare modules
        first, taps = parts.stem[0], slice(3 - stem // 2, 4 + stem // 2)
        first.weight = nn.Parameter(first.weight[..., taps, taps])
        first.kernel_size, first.padding = (stem, stem), (stem // 2, stem // 2)
        parts.stem[1] = _cut(first, parts.stem[1], 3, inputs := stage_widths[0])
        for stage, width, middle in zip(parts.stages, stage_widths, block_widths, strict=True):
            for block in stage:
                block.bn1 = _cut(block.conv1, block.bn1, inputs, middle)
                block.bn2 = _cut(block.conv2, block.bn2, middle, width)
                if shortcut := block.downsample:
                    shortcut[1] = _cut(shortcut[0], shortcut[1], inputs, width)
                inputs = width
        self.channels = list(stage_widths)


def _cut(conv: nn.Conv2d, norm: nn.Module, inputs: int, outputs: int) -> nn.BatchNorm2d:
    """Prune the convolution's channels in place, and return a batch norm pruned to match."""
    conv.weight = nn.Parameter(conv.weight[:outputs, :inputs].clone())
    conv.in_channels, conv.out_channels, kept = inputs, outputs, nn.BatchNorm2d(outputs)
    kept.load_state_dict({k: v[:outputs] if v.ndim else v for k, v in norm.state_dict().items()})
    return kept
