"""The recipe's optimiser and learning rate schedule."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import torch
from torch import nn
from torch.optim import SGD, Adam, Optimizer

from roofdiff.training.muon import Muon
from roofdiff.training.recipe import Recipe

WARM_UP_FRACTION = 0.02
DECAY_FRACTION = 0.7
DINOV2_RATE = 1.5e-5  # low, so that fine-tuning keeps what it learned from other imagery


def optimiser_for(networks: Iterable[nn.Module], recipe: Recipe, dtype: torch.dtype) -> Optimizer:
    by_rate = defaultdict[float, list[nn.Parameter]](list)
    for name, weight in chain.from_iterable(one.named_parameters() for one in networks):
        if weight.requires_grad:
            by_rate[_peak_rate(name, recipe)].append(weight)
    groups = [{"params": weights, "peak": rate} for rate, weights in by_rate.items()]
    if recipe.optimiser == "sgd":
        return SGD(groups, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    if recipe.optimiser == "adam":
        return Adam(groups, betas=(recipe.momentum, 0.999), weight_decay=recipe.weight_decay)
    return Muon(groups, recipe.momentum, recipe.weight_decay, dtype)


def _peak_rate(name: str, recipe: Recipe) -> float:
    if name.startswith("encoder.dinov2"):
        return DINOV2_RATE
    return recipe.encoder_rate or recipe.rate if name.startswith("encoder") else recipe.rate


def set_rate(optimiser: Optimizer, recipe: Recipe, progress: float) -> None:
    share = {
        "constant": 1,
        "linear": 1 - progress,
        "trapezoid": min(0.05 + progress / WARM_UP_FRACTION, 1, (1 - progress) / DECAY_FRACTION),
    }[recipe.schedule]
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * max(share, 0)
