"""Distillation (Hinton et al., 2015): a network learns from a teacher's outputs.

The teacher is either a trained model, or a roofnet that also reads the features of DINOv2 (Oquab
et al., 2023). Those features carry over to unfamiliar towns far better than a small network's.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import interpolate

from roofdiff.errors import RoofdiffError
from roofdiff.networks.modules import imagenet_model, resized
from roofdiff.networks.roofnet import RoofNet

TEMPERATURE = 2  # softens teacher and student, so that the teacher's confidence counts too
BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"  # Apache 2.0
LAYERS = [4, 7, 11]  # the Transformer blocks whose tokens are used, counted from 0
TOKEN = 8  # image pixels along the side of one token
INITIAL_GAIN = 0.2  # of DINOv2's features, so that they do not upset the trained layers at first


def with_dinov2(network: nn.Module) -> RoofNet:
    """Return a copy of a roofnet, whose encoder adds DINOv2's features to its own."""
    if not isinstance(network, RoofNet):
        raise RoofdiffError(
            "teacher", "dinov2 works only with the network roofnet", "Remove the setting."
        )
    teacher: Any = copy.deepcopy(network)
    teacher.encoder = _Dinov2Encoder(teacher.encoder)
    return teacher  # type: ignore[no-any-return]


class _Dinov2Encoder(nn.Module):
    def __init__(self, resnet: Any) -> None:
        super().__init__()
        self.resnet = resnet
        dinov2: Any = imagenet_model(BACKBONE, True, dynamic_img_size=True)
        self.dinov2, features = dinov2, len(LAYERS) * dinov2.embed_dim
        fine, middle, coarse = resnet.channels
        self.links = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(features, 4 * fine, 1), nn.PixelShuffle(2), _norm(fine)),
                nn.Sequential(nn.Conv2d(features, middle, 1), _norm(middle)),
                nn.Sequential(nn.Conv2d(features, coarse, 1), _norm(coarse)),
            ]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        patch = self.dinov2.patch_embed.patch_size[0]
        size = [round(side / TOKEN) * patch for side in images.shape[2:]]
        enlarged = self.resnet.scaled(interpolate(images, size, mode="bicubic"))
        layers = self.dinov2.forward_intermediates(
            enlarged, LAYERS, norm=True, intermediates_only=True
        )
        tokens = torch.cat(layers, dim=1)
        levels = zip(self.resnet(images), self.links, strict=True)
        return [maps + resized(link(tokens), maps).to(maps.dtype) for maps, link in levels]


def _norm(width: int) -> nn.BatchNorm2d:
    nn.init.constant_((norm := nn.BatchNorm2d(width)).weight, INITIAL_GAIN)
    return norm


def imitation_loss(logits: dict[str, Tensor], wanted: dict[str, Tensor]) -> Tensor:
    """Return the distillation loss on shared logits. Change bands are summed, others averaged."""

    def loss(name: str) -> Tensor:
        softened = (wanted[name].float() / TEMPERATURE).sigmoid()
        bands = wanted[name].shape[1] if name == "change" else 1
        return bands * TEMPERATURE**2 * cross_entropy(logits[name].float() / TEMPERATURE, softened)

    return torch.stack([loss(name) for name in wanted if name in logits]).sum()
