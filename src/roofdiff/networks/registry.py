"""Networks by name."""

from collections.abc import Callable

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from roofdiff.errors import RoofdiffError
from roofdiff.networks.roofnet import RoofNet

# Each takes `pretrained`: whether to download its encoder's ImageNet weights.
NETWORKS: dict[str, Callable[[bool], nn.Module]] = {"roofnet": RoofNet}


def build(name: str, pretrained: bool) -> nn.Module:
    if name not in NETWORKS:
        raise RoofdiffError(
            "--network", f"{name} is unknown", f"Give one of: {', '.join(NETWORKS)}."
        )
    try:
        return NETWORKS[name](pretrained)
    except (OSError, RuntimeError) as error:
        raise RoofdiffError(
            name,
            f"its encoder's pretrained weights could not be fetched ({error})",
            "Connect to huggingface.co once, or start from the bundled model with --from default.",
        ) from error


def cost(name: str) -> dict[str, float]:
    """Parameters, and billions of multiply-adds for one pair of 256 px images."""
    network = build(name, pretrained=False).eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(*torch.zeros(2, 1, 3, 256, 256))
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return {"parameters": parameters, "gmacs": round(counter.get_total_flops() / 2e9, 2)}
