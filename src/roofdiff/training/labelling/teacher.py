"""The teacher: a frozen DINOv2 (Oquab et al., 2023) under a small building segmentation head.

DINOv2's features carry over to unfamiliar towns far better than those of a small network, but each
covers 4 m. The head therefore also reads fine ResNet features, to sharpen outlines.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import interpolate

from roofdiff.imagery.pixels import Image
from roofdiff.networks.modules import ImageNetScaling, imagenet_model, resized, unit
from roofdiff.networks.resnet import ResNet18

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"  # Apache 2.0
LAYERS = [4, 7, 11]  # the Transformer blocks whose tokens the head reads, counted from 0
WIDTH = 384  # features in a token
TOKEN = 8  # image pixels along the side of one token


class Teacher(ImageNetScaling):
    def __init__(self) -> None:
        super().__init__()
        self.backbone: Any = imagenet_model(BACKBONE, True, dynamic_img_size=True)
        self.backbone.requires_grad_(False)
        self.edges = ResNet18(True, blocks=(1,)).requires_grad_(False)
        features = len(LAYERS) * WIDTH
        self.coarse = nn.Sequential(nn.Dropout2d(0.2), unit(features, 96, 1), unit(96, 64))
        self.middle = nn.Sequential(unit(64 + self.edges.channels[0], 48), unit(48, 32))
        self.colours = nn.Sequential(nn.PixelUnshuffle(2), unit(12, 16))
        self.fine = nn.Sequential(unit(32 + 16, 16), nn.Conv2d(16, 1, 3, padding=1))

    @torch.no_grad()
    def tokens(self, images: Tensor) -> Tensor:
        """Return DINOv2's feature maps of the images, at one eighth of their size."""
        patch = self.backbone.patch_embed.patch_size[0]
        size = [round(side / TOKEN) * patch for side in images.shape[2:]]
        enlarged = self.scaled(interpolate(images, size, mode="bicubic"))
        maps = self.backbone.forward_intermediates(
            enlarged, LAYERS, norm=True, intermediates_only=True
        )
        return torch.cat(maps, dim=1)

    def forward(self, images: Tensor, tokens: Tensor) -> Tensor:
        """Return the logits of a roof, for images with even sides and their `tokens`."""
        (edges,), colours = self.edges.eval()(images), self.colours(self.scaled(images))
        maps = self.middle(torch.cat([resized(self.coarse(tokens), edges), edges], dim=1))
        return resized(self.fine(torch.cat([resized(maps, colours), colours], dim=1)), images)

    @torch.no_grad()
    def roofs(self, image: Image) -> NDArray[np.float32]:
        """Return the probability of a roof at each pixel of one image."""
        images = as_images(torch.from_numpy(image)[None].to(self.mean.device))
        even = interpolate(images, [side + side % 2 for side in image.shape[:2]], mode="bilinear")
        logits = resized(self.eval()(even, self.tokens(even)).float(), images)
        return logits[0, 0].sigmoid().cpu().numpy()


def as_images(pixels: Tensor) -> Tensor:
    """Convert 8-bit pictures with RGB on the last axis to a network's input."""
    return pixels.permute(0, 3, 1, 2) / 255
