"""DASNet (DAFCSN in the papers): embedding distance, with spatial and channel attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from roofdiff.networks.contract import weighted_mean
from roofdiff.networks.modules import (
    ImageNetScaling,
    aligned,
    dates,
    distance,
    imagenet_model,
    unit,
)

WIDTH = 512
# The contrastive loss pulls unchanged pixels below the first distance, changed above the second.
UNCHANGED_MARGIN, CHANGED_MARGIN = 0.3, 2.2
LOGITS_PER_DISTANCE = 3  # the logit is 0 at a distance of 1


class DASNet(ImageNetScaling):
    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        self.encoder = imagenet_model(
            "resnet50.tv_in1k", pretrained, features_only=True, output_stride=8, out_indices=[4]
        )
        self.branches = nn.ModuleList(
            nn.Sequential(unit(2048, WIDTH), attention, unit(WIDTH, WIDTH))
            for attention in (PositionAttention(), ChannelRemix())
        )
        self.embed = nn.ModuleList(
            nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(WIDTH, WIDTH, 1)) for _ in range(3)
        )

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        (maps,) = self.encoder(self.scaled(torch.cat([before, after])))
        position, channel = (branch(maps) for branch in self.branches)
        embeddings = zip(self.embed, (position, channel, position + channel), strict=True)
        apart = torch.cat([distance(*dates(normalize(e(m)))) for e, m in embeddings], dim=1)
        return {
            "change": LOGITS_PER_DISTANCE * (aligned(apart[:, 2:], before) - 1),
            "distances": apart,
        }

    def loss(self, outputs: dict[str, Tensor], changed: Tensor, weight: Tensor) -> Tensor:
        apart = outputs["distances"]
        changed, weight = (aligned(maps[:, None], apart) for maps in (changed, weight))
        pulled, pushed = (apart - UNCHANGED_MARGIN).relu(), (CHANGED_MARGIN - apart).relu()
        return weighted_mean((1 - changed) * pulled**2 + changed * pushed**2, weight)


class PositionAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.ModuleList(nn.Conv2d(WIDTH, width, 1) for width in (64, 64, WIDTH))
        self.share = nn.Parameter(torch.zeros(1))

    def forward(self, maps: Tensor) -> Tensor:
        queries, keys, values = (project(maps).flatten(2) for project in self.project)
        attended: Tensor = values @ (keys.mT @ queries).softmax(dim=1)
        return maps + self.share * attended.reshape(maps.shape)


class ChannelRemix(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.share = nn.Parameter(torch.zeros(1))

    def forward(self, maps: Tensor) -> Tensor:
        rows = maps.flatten(2)
        # The published code subtracts each product from its row's maximum: the same softmax.
        attended = (-rows @ rows.mT).softmax(dim=2) @ rows
        return maps + self.share * attended.reshape(maps.shape)
