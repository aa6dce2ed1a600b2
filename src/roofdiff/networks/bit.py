"""BIT (Chen et al., 2021): a Transformer encodes both images' tokens, then refines their pixels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from roofdiff.networks.modules import TwoClasses, dates, resized, unit
from roofdiff.networks.resnet import ResNet18
from roofdiff.networks.transformer import Decoder, Layer, Tokeniser

WIDTH = 32
TOKENS = 4  # per image


class BIT(nn.Module):
    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        self.encoder = ResNet18(pretrained, blocks=(2, 2, 2), last_stride=1)
        self.narrow = nn.Conv2d(self.encoder.channels[-1], WIDTH, 3, padding=1)
        self.tokenise = Tokeniser(WIDTH, TOKENS)
        self.position = nn.Parameter(torch.randn(1, 2 * TOKENS, WIDTH))
        self.encode = Layer(WIDTH)
        self.decode = Decoder(WIDTH, depth=8)
        self.classifier = nn.Sequential(unit(WIDTH, WIDTH), TwoClasses(WIDTH, 3))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        deepest = self.encoder(torch.cat([before, after]))[-1]
        maps = self.narrow(interpolate(deepest, scale_factor=2.0))
        tokens = self.encode(torch.cat(dates(self.tokenise(maps)), dim=1) + self.position)
        earlier, later = dates(self.decode(maps, torch.cat(tokens.chunk(2, dim=1))))
        logits: Tensor = self.classifier(resized((earlier - later).abs(), before))
        return logits
