"""A network as it is deployed: raw pixels in, probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps, Probabilities
from roofdiff.inference.model import as_batch
from roofdiff.networks.contract import logits_of

# The facts about a model that also hold for its networks for single images.
INHERITED = {
    *("network", "options", "tile", "margin", "input_size", "local", "min_max"),
    *("terms", "pixel_sizes", "precision"),
}


class Deployed(nn.Module):
    def __init__(self, network: nn.Module, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, before: Tensor, after: Tensor) -> list[Tensor]:
        logits = logits_of(self.network, before.float() / 255, after.float() / 255)
        return [logits[n] if n == "features" else torch.sigmoid(logits[n]) for n in self.outputs]


class RoofFinder(nn.Module):
    """The part of a network that finds the roofs in `before`, and returns them as its change."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network, self.size_free = network, getattr(network, "size_free", False)

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        segment = getattr(self.network, "segment", lambda images: self.network(images, images))
        logits: dict[str, Tensor] = segment(before)
        return logits | {"change": logits["roofs"][:, :1]}

    def describe(self, model: Description) -> Description:
        return Description(
            **model.model_dump(include=INHERITED),
            task="roofs",
            directions=("new",),
            outputs=tuple(name for name in model.outputs if name != "roofs"),
            features=hasattr(self.network, "segment"),
        )


class LayerChecker(RoofFinder):
    """The part of a network that checks a rasterised footprint layer (`before`) on `after`."""

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        logits: dict[str, Tensor] = self.network.check_layer(before[:, :1], after)
        return logits | {"change": logits["findings"][:, :2], "obscured": logits["findings"][:, 2:]}

    def describe(self, model: Description) -> Description:
        return Description(
            **model.model_dump(include=INHERITED),
            task="layer",
            directions=("new", "demolished"),
            outputs=("change", "roofs", "hidden", "obscured"),
        )


@dataclass(frozen=True)
class TorchPredictor:
    """Lets a network that is still in PyTorch run through the code of `detect`."""

    network: nn.Module
    description: Description
    prescreen: None = None

    def __call__(self, before: Image, after: Image) -> Probabilities:
        device, outputs = next(self.network.parameters()).device, self.description.outputs
        images = (torch.from_numpy(as_batch(image).copy()).to(device) for image in (before, after))
        with torch.no_grad():
            batches = Deployed(self.network, outputs)(*images)
        return Maps(**{name: b[0].cpu().numpy() for name, b in zip(outputs, batches, strict=True)})
