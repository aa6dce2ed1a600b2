"""roofnet: a small Siamese network that sees the roofs on each date, and how they changed."""

import torch
from torch import Tensor, nn

from roofdiff.networks.modules import RARE, ResNet18, dates, resized, unit

ROOF_WIDTHS = 32, 32, 48


class RoofNet(nn.Module):
    """Asks one question in both orders: which roofs does this date have that the other lacks?

    The dates travel in one batch through the same layers, so swapping them exchanges the outputs
    exactly, after int8 quantisation too. With `roofs` off it is smaller, and gives change alone.
    """

    local, channels, stride = True, "directions", 16

    def __init__(
        self,
        pretrained: bool = True,
        blocks: tuple[int, int, int] = (1, 1, 1),
        widths: tuple[int, int, int] = (32, 48, 64),
        roofs: bool = True,
    ) -> None:
        super().__init__()
        self.encoder = ResNet18(pretrained, blocks)
        # The stem's edge and colour filters suit any photograph, and are the dearest to train.
        self.encoder.stem.requires_grad_(False)
        self.project = nn.ModuleList(
            unit(channels, width, 1)
            for channels, width in zip(self.encoder.channels, widths, strict=True)
        )
        self.roofs = RoofDecoder(widths) if roofs else None
        self.compare = nn.ModuleList(
            unit(2 * width + coarser, width, 3)
            for width, coarser in zip(widths, [*widths[1:], 0], strict=True)
        )
        # On the coarse levels a wider view is cheap. It finds a roof that leans the other way.
        self.widen = nn.ModuleList(
            Residual(width, dilation=level) if roofs and level else nn.Identity()
            for level, width in enumerate(widths)
        )
        self.head = _head(widths[0], 1)

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        levels, outputs = self._encoded(torch.cat([after, before])), {}
        if self.roofs:
            levels, logits = self.roofs(levels)
            later, earlier = dates(logits)
            outputs["roofs"] = torch.cat([earlier[:, :1], later[:, :1]], dim=1)
            outputs["hidden"] = torch.maximum(earlier[:, 1:], later[:, 1:])
        found: list[Tensor] = []
        for level, this in reversed(list(enumerate(levels))):
            other = torch.cat(dates(this)[::-1])
            coarser = [resized(maps, this, "nearest") for maps in found]
            found = [self.widen[level](self.compare[level](torch.cat([this, other, *coarser], 1)))]
        outputs = {"change": torch.cat(dates(self.head(found[0])), dim=1)} | outputs
        return {name: resized(logits, before) for name, logits in outputs.items()}

    def one_date(self, images: Tensor) -> dict[str, Tensor]:
        """The roofs and the hidden ground of single images, at under half the cost of a pair.

        `features` describes each square of 8 pixels, for review to learn from.
        """
        assert self.roofs
        levels, logits = self.roofs(self._encoded(images))
        return {
            "roofs": resized(logits[:, :1], images),
            "hidden": resized(logits[:, 1:], images),
            "features": torch.cat([resized(maps, levels[1], "nearest") for maps in levels], dim=1),
        }

    def _encoded(self, images: Tensor) -> list[Tensor]:
        encoded = self.encoder(images)
        return [project(maps) for project, maps in zip(self.project, encoded, strict=True)]


class RoofDecoder(nn.Module):
    """Finds the roofs and the hidden ground of one date, and adds what it saw to each level."""

    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.context = nn.Sequential(*(Residual(widths[-1], dilation=2) for _ in range(2)))
        self.decode = nn.ModuleList(
            unit(width + coarser, own, 3)
            for width, own, coarser in zip(widths, ROOF_WIDTHS, [*ROOF_WIDTHS[1:], 0], strict=True)
        )
        self.link = nn.ModuleList(map(_starting_at_zero, ROOF_WIDTHS, widths))
        self.head = _head(ROOF_WIDTHS[0], 2)

    def forward(self, levels: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        levels = [*levels[:-1], self.context(levels[-1])]
        found: list[Tensor] = []
        for level, this in reversed(list(enumerate(levels))):
            coarser = [resized(maps, this, "nearest") for maps in found]
            found = [self.decode[level](torch.cat([this, *coarser], dim=1))]
            levels[level] = this + self.link[level](found[0])
        return levels, self.head(found[0])


class Residual(nn.Module):
    """Adds a dilated 3 × 3 view of the maps to them."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(unit(width, width, 3, dilation), _starting_at_zero(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        added: Tensor = self.body(maps)
        return maps + added


def _starting_at_zero(inputs: int, outputs: int) -> nn.Sequential:
    """A 1 × 1 link that adds nothing until it is trained, so a smaller network can grow it."""
    norm = nn.BatchNorm2d(outputs)
    nn.init.zeros_(norm.weight)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm)


def _head(inputs: int, outputs: int) -> nn.Sequential:
    """Logits at twice the size of its input."""
    logits = nn.Conv2d(inputs, 4 * outputs, 3, padding=1)
    logits.bias = nn.Parameter(torch.full((4 * outputs,), RARE))
    return nn.Sequential(logits, nn.PixelShuffle(2))
