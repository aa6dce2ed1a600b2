"""ICIFNet: parallel ResNet and Transformer encoders, with cross-attention at each scale."""

import math
from itertools import starmap

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from roofdiff.networks.contract import pixel_errors, weighted_mean
from roofdiff.networks.modules import (
    TwoClasses,
    aligned,
    dates,
    imagenet_model,
    linear_unit,
    resized,
    unit,
)
from roofdiff.networks.resnet import ResNet18

RESNET_WIDTHS, PVT_WIDTHS = (64, 128, 256), (64, 128, 320)
HEADS = {3: 2, 5: 3, 7: 3}  # how many heads convolve their values with each kernel
BRANCHES = {"global": 1, "local": 1, "fused": 0.5}  # with their weights in the loss


class ICIFNet(nn.Module):
    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        self.encoder_resnet = ResNet18(pretrained, blocks=(2, 2, 2))
        self.encoder_pvt = imagenet_model(
            "pvt_v2_b1.in1k",
            pretrained,
            features_only=True,
            out_indices=(0, 1, 2),
            drop_path_rate=0.1,
        )
        self.decoders = nn.ModuleList(Decoders() for _ in range(2))
        self.heads = nn.ModuleList(
            nn.Sequential(_unit(64, 64), TwoClasses(64, 3)) for _ in BRANCHES
        )

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        images = torch.cat([before, after])
        encoded = self.encoder_resnet(images), self.encoder_pvt(self.encoder_resnet.scaled(images))
        earlier, later = (
            decode(*([dates(maps)[date] for maps in levels] for levels in encoded))
            for date, decode in enumerate(self.decoders)
        )
        outputs = {
            name: head(resized((one - other).abs(), before))
            for name, head, one, other in zip(BRANCHES, self.heads, earlier, later, strict=True)
        }
        return {"change": torch.stack(list(outputs.values())).sum(dim=0)} | outputs

    def loss(self, outputs: dict[str, Tensor], changed: Tensor, weight: Tensor) -> Tensor:
        errors = [share * pixel_errors(outputs[name], changed) for name, share in BRANCHES.items()]
        return weighted_mean(torch.stack(errors).sum(dim=0), weight)


class Decoders(nn.Module):
    """One image's ResNet-Transformer interactions, and the three decoders that read them."""

    def __init__(self) -> None:
        super().__init__()
        self.interact = nn.ModuleList(map(Interaction, RESNET_WIDTHS, PVT_WIDTHS))
        products = (Products(*widths) for _ in range(2) for widths in ((320, 128), (128, 64)))
        self.steps = nn.ModuleList([*products, Gate(256, 128), Gate(128, 64)])

    def forward(self, resnet: list[Tensor], pvt: list[Tensor]) -> list[Tensor]:
        levels = (layer(*maps) for layer, *maps in zip(self.interact, resnet, pvt, strict=True))
        return [
            self.steps[2 * branch + 1](self.steps[2 * branch](coarse, middle), fine)
            for branch, (fine, middle, coarse) in enumerate(zip(*levels, strict=True))
        ]


class Interaction(nn.Module):
    def __init__(self, resnet_width: int, width: int) -> None:
        super().__init__()
        self.from_resnet, self.from_pvt = _unit(resnet_width, width, 1), _unit(width, width, 1)
        self.project = nn.Conv2d(width, 3 * width, 1)
        self.spans = [heads * width // 8 for heads in HEADS.values()]
        self.relative = nn.ModuleList(
            nn.Conv2d(span, span, kernel, padding=kernel // 2, groups=span)
            for kernel, span in zip(HEADS, self.spans, strict=True)
        )
        self.output = nn.Sequential(nn.Conv2d(width, width, 1), nn.Dropout(0.1))
        half = resnet_width // 2
        layers = (2 * width, half, 1), (half, half, 3), (half, resnet_width, 1)
        self.fuse = nn.Sequential(*starmap(_preactivated, layers))
        self.shortcut, self.drop = nn.Conv2d(2 * width, resnet_width, 1), nn.Dropout2d(0.1)

    def forward(self, resnet: Tensor, pvt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        of_resnet = self.project(self.from_resnet(_with_positions(resnet))).chunk(3, dim=1)
        of_pvt = self.project(self.from_pvt(_with_positions(pvt))).chunk(3, dim=1)
        both = self._attend(of_pvt[0], *of_resnet[1:]), self._attend(of_resnet[0], *of_pvt[1:])
        joined = torch.cat(both, dim=1)
        return *both, self.drop(self.fuse(joined) + self.shortcut(joined))

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Apply attention whose cost is linear in pixels, by multiplying keys and values first."""
        q, k, v = (maps.flatten(2).unflatten(1, (8, -1)) for maps in (queries, keys, values))
        attended = (v @ k.softmax(dim=3).mT) @ q / math.sqrt(q.shape[2])
        nearby = [
            layer(part)
            for layer, part in zip(self.relative, values.split(self.spans, 1), strict=True)
        ]
        result: Tensor = self.output(
            attended.reshape(queries.shape) + queries * torch.cat(nearby, 1)
        )
        return result


class Products(nn.Module):
    """A decoder step that multiplies the coarse and fine maps, convolving each in turn."""

    def __init__(self, coarse_width: int, width: int) -> None:
        super().__init__()
        self.narrow = linear_unit(coarse_width, width, bias=False)
        self.on_fine, self.on_coarse = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.join = _unit(2 * width, width)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        coarse = self.narrow(coarse)
        products = (
            self.on_fine(fine) * resized(coarse, fine),
            fine * resized(self.on_coarse(coarse), fine),
        )
        joined: Tensor = self.join(relu(torch.cat(products, dim=1)))
        return joined


class Gate(nn.Module):
    """A decoder step in which the coarse map gates the pixels of the fine one."""

    def __init__(self, coarse_width: int, width: int) -> None:
        super().__init__()
        self.from_coarse, self.from_fine = (
            linear_unit(coarse_width, width),
            linear_unit(width, width),
        )
        self.mask = nn.Sequential(nn.ReLU(), linear_unit(width, 1), nn.Sigmoid())
        self.join = nn.Sequential(_unit(coarse_width + width, width), linear_unit(width, width, 3))
        self.shortcut = linear_unit(coarse_width + width, width)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        coarse = aligned(coarse, fine)
        joined = torch.cat(
            [coarse, fine * self.mask(self.from_coarse(coarse) + self.from_fine(fine))], 1
        )
        return relu(self.join(joined) + self.shortcut(joined))


def _with_positions(maps: Tensor) -> Tensor:
    """Add the sine and cosine of the row, then of the column, each to a quarter of the channels."""
    quarter, waves = maps.shape[1] // 4, list[Tensor]()
    rates = 10_000 ** (-torch.arange(quarter, device=maps.device)[:, None, None] / quarter)
    for axis, shape in ((2, (-1, 1)), (3, (1, -1))):
        angles = rates * torch.arange(maps.shape[axis], device=maps.device).reshape(shape)
        waves += [angles.sin(), angles.cos()]
    parts = zip(maps.chunk(4, dim=1), waves, strict=True)
    return torch.cat([part + wave.to(part.dtype) for part, wave in parts], dim=1)


def _unit(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return unit(inputs, outputs, kernel, bias=True)


def _preactivated(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), layer)
