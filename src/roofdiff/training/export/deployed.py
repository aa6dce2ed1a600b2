"""A network as it is deployed: raw pixels in, probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps, Probabilities
from roofdiff.inference.model import as_batch
from roofdiff.networks.modules import named


class Deployed(nn.Module):
    def __init__(self, network: nn.Module, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, before: Tensor, after: Tensor) -> list[Tensor]:
        logits = named(self.network(before.float() / 255, after.float() / 255))
        return [torch.sigmoid(logits[name]) for name in self.outputs]


@dataclass(frozen=True)
class TorchPredictor:
    """Lets a network that is still in PyTorch run through the code of `detect`."""

    network: nn.Module
    description: Description
    look: None = None

    def __call__(self, before: Image, after: Image) -> Probabilities:
        device, outputs = next(self.network.parameters()).device, self.description.outputs
        images = (torch.from_numpy(as_batch(image)).to(device) for image in (before, after))
        with torch.no_grad():
            batches = Deployed(self.network, outputs)(*images)
        return Maps(**{name: b[0].cpu().numpy() for name, b in zip(outputs, batches, strict=True)})
