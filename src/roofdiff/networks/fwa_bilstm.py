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
    """`classifier`, `attention` and `encoders` select the variants in the paper's Tables 2-7."""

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
            ChannelAttention(2 * width, 4) for _ in channels if attention == "fwa"
        )
        attends = attention != "none"
        if classifier == "cnn":
            self.classifier: nn.Module = Convolutional(width, len(channels), attends)
        elif classifier == "snn":
            self.classifier = Siamese(width, attends)
        else:
            self.classifier = Recurrent(width, attends, both_ways=classifier == "bilstm")
        self.head = nn.Sequential(
            nn.Conv2d(1 if classifier == "snn" else width, width, 1),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            TwoClasses(width, 1),
        )

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        images = torch.cat([before, after])
        levels = [maps for encoder in self.encoders for maps in encoder(images)]
        grid = [side // 4 for side in before.shape[2:]]
        steps = []
        for index in self.order:
            step = torch.cat(dates(self.project[index](levels[index])), dim=1)
            if self.weigh:
                step = self.weigh[index](step) * step
            steps.append(interpolate(step, size=grid, mode="bilinear"))
        return resized(self.head(self.classifier(steps)), before)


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


class Recurrent(nn.Module):
    def __init__(self, width: int, attends: bool, both_ways: bool) -> None:
        super().__init__()
        self.onward = LSTM(2 * width, width)
        self.back = LSTM(2 * width, width) if both_ways else None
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
