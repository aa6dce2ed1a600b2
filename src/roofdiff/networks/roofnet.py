"""roofnet: a small Siamese network that outputs building segmentation and building change."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from roofdiff.networks.modules import INITIAL_LOGIT, dates, unit
from roofdiff.networks.resnet import ResNet18

Levels = tuple[PositiveInt, PositiveInt, PositiveInt]  # at 1/4, 1/8 and 1/16 of the input size
RESNET_WIDTHS = 64, 128, 256
LAYER_WIDTHS = 32, 48, 48


class RoofNet(nn.Module):
    """Predicts, for each image of a pair, the roofs that it has and the other image lacks.

    Both images pass through the same layers in one batch, so swapping them swaps the outputs
    exactly, even after int8 quantisation. With `roofs=False` it is smaller and outputs only change.
    With `reads_layer=True` it can also check a footprint layer against one image.

    `stem` is the first convolution's kernel size. The channel counts are `stage_widths` (encoder
    stages), `block_widths` (inside encoder blocks), `widths` (decoder inputs), `roof_widths` (roof
    decoder) and `change_widths` (change decoder; defaults to `widths`).
    """

    local, channels, stride = True, "directions", 16
    size_free = True  # one exported graph serves all sides that are multiples of the stride

    def __init__(
        self,
        pretrained: bool = True,
        blocks: Levels = (1, 1, 1),
        stem: Literal[5, 7] = 7,
        stage_widths: Levels = RESNET_WIDTHS,
        block_widths: Levels = RESNET_WIDTHS,
        widths: Levels = (32, 48, 64),
        roof_widths: Levels = (32, 32, 48),
        change_widths: Levels | None = None,
        roofs: bool = True,
        reads_layer: bool = False,
    ) -> None:
        super().__init__()
        if reads_layer and not roofs:
            raise ValueError("the option reads_layer needs the option roofs")
        change_widths = change_widths or widths
        self.encoder = ResNet18(pretrained, blocks)
        self.encoder.narrow(stem, stage_widths, block_widths)
        # Freeze ImageNet's 7 × 7 filters, which suit any photograph. Cropped ones need training.
        self.encoder.stem.requires_grad_(stem < 7)
        self.project = nn.ModuleList(
            unit(channels, width, 1) for channels, width in zip(stage_widths, widths, strict=True)
        )
        self.roofs = RoofDecoder(widths, roof_widths) if roofs else None
        self.compare = nn.ModuleList(
            unit(2 * width + coarser, own, 3)
            for width, own, coarser in zip(
                widths, change_widths, [*change_widths[1:], 0], strict=True
            )
        )
        # Dilation is cheap on the coarse levels, and matches roofs despite relief displacement.
        self.widen = nn.ModuleList(
            Residual(width, dilation=level) if roofs and level else nn.Identity()
            for level, width in enumerate(change_widths)
        )
        self.head = _head(change_widths[0], 1)
        self.layer = LayerDecoder(widths, roof_widths[0]) if reads_layer else None

    def forward(
        self, before: Tensor, after: Tensor, layer: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Return logits by name. Training may pass a footprint `layer` to check against `after`."""
        levels, outputs = self._encoded(torch.cat([after, before])), {}
        if self.roofs:
            levels, roofs = self.roofs(levels)
            later, earlier = dates(self.roofs.head(roofs))
            outputs["roofs"] = torch.cat([earlier[:, :1], later[:, :1]], dim=1)
            outputs["hidden"] = torch.maximum(earlier[:, 1:], later[:, 1:])
            if self.layer and layer is not None:
                of_later = [dates(maps)[0] for maps in levels]
                outputs["findings"] = self.layer(layer, of_later, dates(roofs)[0])
        found: list[Tensor] = []
        for level, this in reversed(list(enumerate(levels))):
            other = torch.cat(dates(this)[::-1])
            coarser = [_doubled(maps, this, "nearest") for maps in found]
            found = [self.widen[level](self.compare[level](torch.cat([this, other, *coarser], 1)))]
        outputs = {"change": torch.cat(dates(self.head(found[0])), dim=1)} | outputs
        return {name: _doubled(logits, before) for name, logits in outputs.items()}

    def segment(self, images: Tensor) -> dict[str, Tensor]:
        """Return the logits of roofs and cloud in single images, at under half the cost of a pair.

        `features` has one vector per 8 × 8 pixels, which review uses to learn from decisions.
        """
        assert self.roofs
        (fine, middle, coarse), roofs = self.roofs(self._encoded(images))
        logits = self.roofs.head(roofs)
        features = fine[..., ::2, ::2], middle, _doubled(coarse, middle, "nearest")
        return {
            "roofs": _doubled(logits[:, :1], images),
            "hidden": _doubled(logits[:, 1:], images),
            "features": torch.cat(features, dim=1),
        }

    def check_layer(self, layer: Tensor, images: Tensor) -> dict[str, Tensor]:
        """Return the logits of roofs, cloud and `LayerDecoder`'s findings, for single images."""
        assert self.roofs and self.layer
        levels, roofs = self.roofs(self._encoded(images))
        logits = self.roofs.head(roofs)
        outputs = {"roofs": logits[:, :1], "hidden": logits[:, 1:]}
        outputs["findings"] = self.layer(layer, levels, roofs)
        return {name: _doubled(logits, images) for name, logits in outputs.items()}

    def _encoded(self, images: Tensor) -> list[Tensor]:
        encoded = self.encoder(images)
        return [project(maps) for project, maps in zip(self.project, encoded, strict=True)]


class RoofDecoder(nn.Module):
    """Segments roofs and cloud in one image, and adds its features to each encoder level."""

    def __init__(self, widths: Levels, own_widths: Levels) -> None:
        super().__init__()
        self.context = nn.Sequential(*(Residual(widths[-1], dilation=2) for _ in range(2)))
        self.decode = nn.ModuleList(
            unit(width + coarser, own, 3)
            for width, own, coarser in zip(widths, own_widths, [*own_widths[1:], 0], strict=True)
        )
        self.link = nn.ModuleList(map(_starting_at_zero, own_widths, widths))
        self.head = _head(own_widths[0], 2)

    def forward(self, levels: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Return the enriched levels, and the features that `head` turns into logits."""
        levels = [*levels[:-1], self.context(levels[-1])]
        found: list[Tensor] = []
        for level, this in reversed(list(enumerate(levels))):
            coarser = [_doubled(maps, this, "nearest") for maps in found]
            found = [self.decode[level](torch.cat([this, *coarser], dim=1))]
            levels[level] = this + self.link[level](found[0])
        return levels, found[0]


class LayerDecoder(nn.Module):
    """Compares a mask of footprints with an image's features.

    Its three outputs are the logits of a roof that the layer lacks, of a footprint that has no
    building, and of a footprint that trees or shade hide.
    """

    def __init__(self, widths: Levels, roof_width: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(1, 16, 4, stride=4)
        self.encode = nn.ModuleList(map(unit, [16 + roof_width, *LAYER_WIDTHS[:-1]], LAYER_WIDTHS))
        self.context = Residual(LAYER_WIDTHS[-1], dilation=2)
        self.decode = nn.ModuleList(
            unit(width + own + coarser, own)
            for width, own, coarser in zip(
                widths, LAYER_WIDTHS, [*LAYER_WIDTHS[1:], 0], strict=True
            )
        )
        self.head = _head(LAYER_WIDTHS[0], 3)

    def forward(self, layer: Tensor, levels: list[Tensor], roofs: Tensor) -> Tensor:
        compared = [self.encode[0](torch.cat([self.embed(layer), roofs], dim=1))]
        for encode in self.encode[1:]:
            compared.append(encode(max_pool2d(compared[-1], 2)))
        found = self.context(self.decode[2](torch.cat([levels[2], compared[2]], dim=1)))
        for level in (1, 0):
            coarser = _doubled(found, levels[level], "nearest")
            found = self.decode[level](torch.cat([levels[level], compared[level], coarser], dim=1))
        logits: Tensor = self.head(found)
        return logits


class Residual(nn.Module):
    """A residual block with a dilated 3 × 3 convolution."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(unit(width, width, 3, dilation), _starting_at_zero(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        added: Tensor = self.body(maps)
        return maps + added


def _doubled(maps: Tensor, like: Tensor, mode: str = "bilinear") -> Tensor:
    """Return `maps` upsampled by 2, and cropped to `like` if its size is odd."""
    larger: Tensor = interpolate(maps, scale_factor=2, mode=mode)
    height, width = like.shape[2:]
    return larger if larger.shape[2:] == (height, width) else larger[..., :height, :width]


def _starting_at_zero(inputs: int, outputs: int) -> nn.Sequential:
    """Return a 1 × 1 layer that starts at zero, so adding it leaves a trained network unchanged."""
    norm = nn.BatchNorm2d(outputs)
    nn.init.zeros_(norm.weight)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm)


def _head(inputs: int, outputs: int) -> nn.Sequential:
    """Return a head that outputs logits at twice the size of its input."""
    logits = nn.Conv2d(inputs, 4 * outputs, 3, padding=1)
    logits.bias = nn.Parameter(torch.full((4 * outputs,), INITIAL_LOGIT))
    return nn.Sequential(logits, nn.PixelShuffle(2))
