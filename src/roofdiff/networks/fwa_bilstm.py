"""FWA-BiLSTM: at each pixel, a BiLSTM reads the extractors' feature maps from shallow to deep."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate

from roofdiff.networks.extractors import extractor
from roofdiff.networks.modules import ChannelAttention, TwoClasses, dates, resized, unit

DROPOUT = 0.1
Encoders = Literal["alexnet+vgg16", "alexnet", "resnet", "vgg16", "vgg19"]


class FWABiLSTM(nn.Module):
    """FWA-BiLSTM, a bidirectional LSTM with feature weighted attention for change detection.

    To replace a module, override `make_attention` or `make_classifier` in a subclass.

    Args:
        pretrained: Whether the feature extractors start from ImageNet weights.
        classifier: The module that combines the feature maps (the paper's Tables 2, 3, 5 and 6).
        attention: "fwa" for both feature weighting and softmax pooling, "softmax" for only the
            pooling, or "none".
        encoders: The feature extractors (Tables 4 and 7).
        alexnet: The source of AlexNet's weights: "imagenet", "scratch" or a safetensors file.
        width: The number of channels to which each feature map is projected.

    Raises:
        RoofdiffError: If the pretrained weights cannot be read or downloaded.

    Examples:
        >>> logits = FWABiLSTM(pretrained=False)(*torch.rand(2, 1, 3, 256, 256))
    """

    min_max = True  # eq. 1 and 2, over the whole image

    def __init__(
        self,
        pretrained: bool = True,
        classifier: Literal["bilstm", "lstm", "cnn", "snn"] = "bilstm",
        attention: Literal["fwa", "softmax", "none"] = "fwa",
        encoders: Encoders = "alexnet+vgg16",
        alexnet: str = "imagenet",
        width: Annotated[int, Field(ge=2)] = 32,
    ) -> None:
        super().__init__()
        extractors = [extractor(name, pretrained, alexnet) for name in encoders.split("+")]
        channels = [count for part in extractors for count in part.channels]
        strides = [stride for part in extractors for stride in part.strides]
        self.encoders = nn.ModuleList(extractors)
        self.order = sorted(range(len(strides)), key=strides.__getitem__)
        self.project = nn.ModuleList(unit(count, width, 1) for count in channels)
        self.weigh = nn.ModuleList(
            self.make_attention(2 * width) if attention == "fwa" else nn.Identity()
            for _ in channels
        )
        self.variant, self.attends = classifier, attention != "none"
        self.classifier = self.make_classifier(width)
        self.head = nn.Sequential(
            nn.Conv2d(1 if classifier == "snn" else width, width, 1),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            TwoClasses(width, 1),
        )

    def make_attention(self, channels: int) -> nn.Module:
        """Return a module that keeps the shape of a feature map."""
        return FeatureWeightedAttention(channels)

    def make_classifier(self, width: int) -> nn.Module:
        """Return a module from a list of maps of 2 × `width` channels to one map of `width`."""
        if self.variant == "cnn":
            return Convolutional(width, len(self.order), self.attends)
        if self.variant == "snn":
            return Siamese(width, self.attends)
        return BiLSTMClassifier(width, self.attends, bidirectional=self.variant == "bilstm")

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        """Return change logits with one channel, from two batches of RGB images from 0 to 1."""
        images = torch.cat([before, after])
        levels = [maps for encoder in self.encoders for maps in encoder(images)]
        grid = [side // 4 for side in before.shape[2:]]
        steps = []
        for index in self.order:
            step = torch.cat(dates(self.project[index](levels[index])), dim=1)
            steps.append(interpolate(self.weigh[index](step), size=grid, mode="bilinear"))
        return resized(self.head(self.classifier(steps)), before)


class FeatureWeightedAttention(ChannelAttention):
    """Scales each channel of a feature map by a weight from its mean and maximum (section 3.3)."""

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__(channels, min(reduction, channels))

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps) * maps


class LSTM(nn.Module):
    """The LSTM of eq. 10-15, applied to every pixel of a feature map at once."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.gates = nn.Conv2d(inputs + width, 4 * width, 1)

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        output = cell = torch.zeros_like(steps[0][:, : self.width])
        outputs = []
        for step in steps:
            gates, modulation = self.gates(torch.cat([step, output], dim=1)).split(
                [3 * self.width, self.width], dim=1
            )
            let_in, keep, let_out = gates.sigmoid().chunk(3, dim=1)
            cell = keep * cell + let_in * modulation.tanh()
            outputs.append(output := let_out * cell.tanh())
        return outputs


class StepWeights(nn.Module):
    """Eq. 8: a softmax over the steps, at every pixel. Without attention, weights are equal."""

    def __init__(self, width: int, attends: bool) -> None:
        super().__init__()
        self.score = (
            nn.Sequential(nn.Conv2d(width, width, 1), nn.Tanh(), nn.Conv2d(width, 1, 1, bias=False))
            if attends
            else None
        )

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        """Return each step times its weight. Their sum is eq. 9."""
        if self.score is None:
            return [step / len(steps) for step in steps]
        weights = torch.cat([self.score(step) for step in steps], dim=1).softmax(dim=1)
        return [step * weights[:, index, None] for index, step in enumerate(steps)]


class BiLSTMClassifier(nn.Module):
    """A BiLSTM at each pixel (eq. 10-16), whose states are pooled by attention (eq. 8 and 9).

    It reads a list of equally sized maps of 2 × `width` channels, and returns one of `width`.
    """

    def __init__(self, width: int, attends: bool = True, bidirectional: bool = True) -> None:
        super().__init__()
        self.onward = LSTM(2 * width, width)
        self.back = LSTM(2 * width, width) if bidirectional else None
        self.weighted = StepWeights(width, attends)

    def forward(self, steps: list[Tensor]) -> Tensor:
        states = self.onward(steps)
        if self.back is not None:  # eq. 16
            states = list(map(torch.add, states, reversed(self.back(steps[::-1]))))
        return _total(self.weighted(states))


class Convolutional(nn.Module):
    def __init__(self, width: int, steps: int, attends: bool) -> None:
        super().__init__()
        self.weighted = StepWeights(2 * width, attends)
        self.layers = nn.Sequential(unit(2 * width * steps, width), unit(width, width))

    def forward(self, steps: list[Tensor]) -> Tensor:
        maps: Tensor = self.layers(torch.cat(self.weighted(steps), dim=1))
        return maps


class Siamese(nn.Module):
    def __init__(self, width: int, attends: bool) -> None:
        super().__init__()
        self.weighted = StepWeights(2 * width, attends)

    def forward(self, steps: list[Tensor]) -> Tensor:
        earlier, later = _total(self.weighted(steps)).chunk(2, dim=1)
        return ((earlier - later).square().sum(dim=1, keepdim=True) + 1e-6).sqrt()


def _total(maps: list[Tensor]) -> Tensor:
    return sum(maps[1:], maps[0])
