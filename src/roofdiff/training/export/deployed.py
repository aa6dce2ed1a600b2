"""A network as it is deployed: raw pixels in, probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps, Probabilities
from roofdiff.inference.model import as_batch
from roofdiff.networks.contract import logits_of


class Deployed(nn.Module):
    def __init__(self, network: nn.Module, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, before: Tensor, after: Tensor) -> list[Tensor]:
        logits = logits_of(self.network, before.float() / 255, after.float() / 255)
        return [logits[n] if n == "features" else torch.sigmoid(logits[n]) for n in self.outputs]


class OneDate(nn.Module):
    """A network that sees roofs, as one whose change is the roofs of the earlier date."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.size_free = network, getattr(network, "size_free", False)

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        alone = getattr(self.network, "one_date", lambda images: self.network(images, images))
        logits: dict[str, Tensor] = alone(before)
        return logits | {"change": logits["roofs"][:, :1]}

    def describe(self, model: Description) -> Description:
        inherited = {
            "network",
            "options",
            "tile",
            "margin",
            "input_size",
            "local",
            "min_max",
            "terms",
        }
        return Description(
            **model.model_dump(include={*inherited, "pixel_sizes", "precision"}),
            directions=("new",),
            outputs=tuple(name for name in model.outputs if name != "roofs"),
            one_date=True,
            features=hasattr(self.network, "one_date"),
        )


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
