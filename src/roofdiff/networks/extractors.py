"""FWA-BiLSTM's feature extractors. Those with ImageNet weights keep them frozen."""

from pathlib import Path
from typing import Self

import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from roofdiff.errors import RoofdiffError
from roofdiff.networks.modules import ImageNetScaling, imagenet_model
from roofdiff.networks.resnet import ResNet18

ALEXNET_FIX = (
    "Pass `options={'alexnet': 'FILE'}`, with torchvision's weights as safetensors, "
    "or `options={'alexnet': 'scratch'}` to train it from scratch."
)


class Plain(ImageNetScaling):
    """A sequential CNN that returns the feature maps before its last few pooling layers."""

    def __init__(self, features: nn.Module, channels: list[int], strides: list[int]) -> None:
        super().__init__()
        self.features = nn.Sequential(*list(features.children())[:-1])  # without the final pooling
        self.channels, self.strides = channels, strides

    def forward(self, images: Tensor) -> list[Tensor]:
        maps, found = self.scaled(images), []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                found.append(maps)
            maps = layer(maps)
        return [*found, maps][-len(self.channels) :]


class FrozenResNet18(ResNet18):
    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # also freezes the batch-norm statistics


def extractor(name: str, pretrained: bool, alexnet: str) -> Plain | ResNet18:
    if name == "alexnet":
        return _alexnet(pretrained, alexnet).requires_grad_(alexnet == "scratch")
    if name == "resnet":
        return FrozenResNet18(pretrained).requires_grad_(False)
    # Without its classifier, which holds nine tenths of the weights.
    vgg = imagenet_model(f"{name}.tv_in1k", pretrained, features_only=True)
    return Plain(vgg, [128, 256, 512, 512], [2, 4, 8, 16]).requires_grad_(False)


def _alexnet(pretrained: bool, source: str) -> Plain:
    network = Plain(torchvision.models.alexnet().features, [64, 192, 256], [4, 8, 16])
    for layer in network.features:
        if isinstance(layer, nn.MaxPool2d):
            layer.padding = 1  # unpadded, its maps would not cover the whole image
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    if pretrained and source != "scratch":
        try:
            weights = _alexnet_weights(source)
            network.features.load_state_dict(
                {name: weights[f"features.{name}"] for name in network.features.state_dict()}
            )
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            cause = f"AlexNet's weights could not be read ({error})"
            raise RoofdiffError(f"alexnet={source}", cause, ALEXNET_FIX) from error
    return network


def _alexnet_weights(source: str) -> dict[str, Tensor]:
    if source != "imagenet":
        return load_file(Path(source).expanduser())
    url = torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url
    return torch.hub.load_state_dict_from_url(url, check_hash=True, weights_only=True)
