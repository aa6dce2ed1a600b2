"""A network as it is deployed: raw pixels in, probabilities out."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import Description
from roofdiff.inference.model import as_batch


class Deployed(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return torch.sigmoid(self.network(before.float() / 255, after.float() / 255))


@dataclass(frozen=True)
class TorchPredictor:
    """Lets a network that is still in PyTorch run through the code of `detect`."""

    network: nn.Module
    description: Description
    look: None = None

    def __call__(self, before: Image, after: Image) -> NDArray[np.float32]:
        device = next(self.network.parameters()).device
        images = (torch.from_numpy(as_batch(image)).to(device) for image in (before, after))
        with torch.no_grad():
            return np.asarray(Deployed(self.network)(*images)[0].cpu(), np.float32)
