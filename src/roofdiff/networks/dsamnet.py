"""DSAMNet: change is the distance between the two images' embeddings, with deep supervision."""

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from roofdiff.networks.contract import AUXILIARY, weighted_mean
from roofdiff.networks.modules import CBAM, aligned, dates, distance, imagenet_model, resized, unit
from roofdiff.networks.resnet import RESNET

MARGIN = 2  # the distance that changed pixels are pushed to; half of it is the threshold
LOGITS_PER_DISTANCE = 3


class DSAMNet(nn.Module):
    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        layers = dict(imagenet_model(RESNET, pretrained).named_children())
        stem = nn.Sequential(*(layers[name] for name in ("conv1", "bn1", "act1", "maxpool")))
        last = nn.Sequential(*layers["layer4"].children(), BasicBlock(512, 512))
        for layer in (layers["conv1"], *last.modules()):
            if isinstance(layer, nn.Conv2d):
                layer.stride = 1, 1
        for block, dilation in zip(last, (2, 4, 8), strict=True):
            first = next(layer for layer in block.modules() if isinstance(layer, nn.Conv2d))
            first.dilation = first.padding = dilation, dilation
        self.encoder = nn.ModuleList(
            [nn.Sequential(stem, layers["layer1"]), layers["layer2"], layers["layer3"], last]
        )
        self.project = nn.ModuleList(unit(64 * 2**stage, 96, 1) for stage in range(4))
        self.embed = nn.Sequential(unit(4 * 96, 256), nn.Dropout(0.5), unit(256, 64, 1))
        self.attend = nn.ModuleList(CBAM(64, 8) for _ in range(2))
        self.heads = nn.ModuleList([_head(64, 2), _head(128, 4)])

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        levels = [torch.cat([before, after]) * 2 - 1]
        for stage in self.encoder:
            levels.append(stage(levels[-1]))
        levels = levels[1:]
        projected = (
            aligned(p(maps), levels[0]) for p, maps in zip(self.project, levels, strict=True)
        )
        embedded = dates(self.embed(torch.cat(list(projected), dim=1)))
        apart = aligned(
            distance(*(a(e) for a, e in zip(self.attend, embedded, strict=True))), before
        )
        outputs = {"change": LOGITS_PER_DISTANCE * (apart - MARGIN / 2)}
        for index, (head, maps) in enumerate(zip(self.heads, levels, strict=False)):
            outputs[f"{AUXILIARY} {index}"] = resized(
                head(torch.sub(*dates(maps)).abs()), before, "nearest"
            )
        return outputs

    def loss(self, outputs: dict[str, Tensor], changed: Tensor, weight: Tensor) -> Tensor:
        apart = outputs["change"][:, 0].float() / LOGITS_PER_DISTANCE + MARGIN / 2
        pulled = weighted_mean(apart.square(), weight * (1 - changed))
        pushed = weighted_mean((MARGIN - apart).relu().square(), weight * changed)
        targets, dice = torch.stack([1 - changed, changed], dim=1), []
        for index in range(len(self.heads)):
            found = outputs[f"{AUXILIARY} {index}"].float().sigmoid()
            shared, total = (
                (v * weight[:, None]).sum((2, 3)) for v in (found * targets, found**2 + targets**2)
            )
            dice.append(1 - (shared + 1) / (total + 1))  # as released, without the usual factor 2
        return pulled + pushed + 0.1 * torch.stack(dice).mean()


def _head(inputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, 32, 3, stride, 1, output_padding=stride - 1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Dropout2d(0.2),
        nn.ConvTranspose2d(32, 2, 3, padding=1),
    )
