"""The recipe's optimiser and learning rate schedule."""

import torch
from torch import nn
from torch.optim import SGD, Adam, Optimizer

from roofdiff.training.muon import Muon
from roofdiff.training.recipe import Recipe

WARM_UP_FRACTION = 0.02
DECAY_FRACTION = 0.7


def optimiser_for(network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> Optimizer:
    weights = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
    groups = [
        {"params": [p for name, p in weights if name.startswith("encoder") == inside], "peak": rate}
        for inside, rate in ((True, recipe.encoder_rate or recipe.rate), (False, recipe.rate))
    ]
    if recipe.optimiser == "sgd":
        return SGD(groups, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    if recipe.optimiser == "adam":
        return Adam(groups, betas=(recipe.momentum, 0.999), weight_decay=recipe.weight_decay)
    return Muon(groups, recipe.momentum, recipe.weight_decay, dtype)


def set_rate(optimiser: Optimizer, recipe: Recipe, progress: float) -> None:
    share = {
        "constant": 1,
        "linear": 1 - progress,
        "trapezoid": min(0.05 + progress / WARM_UP_FRACTION, 1, (1 - progress) / DECAY_FRACTION),
    }[recipe.schedule]
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * max(share, 0)
