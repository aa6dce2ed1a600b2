"""What training minimises."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import mul
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import interpolate, max_pool2d, softplus
from torch.utils._pytree import tree_map_only

from roofdiff.networks.contract import AUXILIARY, Outputs, weighted_mean
from roofdiff.networks.modules import resized
from roofdiff.training.data.sampling import Batch
from roofdiff.training.recipe import Recipe

DIRECTION_WEIGHT = 0.5
HIDDEN_WEIGHT = 0.5
FINDINGS_WEIGHTS = 0.7, 0.3, 0.1  # roofs missing from a layer, footprints gone, footprints hidden
AUXILIARY_WEIGHT = 0.4
IMPLIED_ROOF_WEIGHT = 0.3  # the weight of a roof that is known only because it changed

# How to read a label with no change type. Most labels mark construction, so early training treats
# all as "new". Then either output may match a label, with a small penalty for demolition ("mostly
# new"), so that demolitions are not learned as new. Fine-tuning has no penalty ("either").
Reading = Literal["new", "mostly new", "either"]


@dataclass(frozen=True)
class Loss:
    """Class-weighted cross-entropy (FWA-BiLSTM's eq. 7), with an optional Dice loss."""

    changed_weight: float = 1
    unchanged_weight: float = 1
    dice: bool = False
    roofs_weight: float = 0.5

    @classmethod
    def of(cls, recipe: Recipe, changed_share: float) -> "Loss":
        if recipe.loss != "weighted-cross-entropy":
            return cls(dice=recipe.loss == "cross-entropy+dice", roofs_weight=recipe.roofs_weight)
        by_share = changed_share**-0.5, max(1 - changed_share, 1e-6) ** -0.5
        changed, unchanged = recipe.class_weights or by_share
        return cls(changed, unchanged, roofs_weight=recipe.roofs_weight)

    def __call__(self, outputs: dict[str, Tensor], batch: Batch, reading: Reading) -> Tensor:
        logits = {name: output.float() for name, output in outputs.items()}
        guess = (logits["change"][:, 0] >= logits["change"][:, -1]) | (reading == "new")
        is_new = torch.where(batch.direction != 0, batch.direction > 0, guess)
        loss = self._change(logits["change"], batch, is_new, nudged=reading != "either")
        for guess in (logits[name] for name in logits if name.startswith(AUXILIARY)):
            enlarged = resized(guess, logits["change"])
            loss = loss + AUXILIARY_WEIGHT * self._change(enlarged, batch, is_new, nudged=False)
        if "roofs" in logits:
            loss = loss + self.roofs_weight * _roofs(logits["roofs"], batch, is_new)
        if "hidden" in logits:
            loss = loss + HIDDEN_WEIGHT * cross_entropy(logits["hidden"][:, 0], batch.hidden)
        if batch.check:
            bands = (t.unbind(1) for t in (logits["findings"], *batch.check[1:]))
            loss = loss + sum(map(mul, FINDINGS_WEIGHTS, map(segmentation_loss, *bands)))
        return loss

    def _change(self, logits: Tensor, batch: Batch, is_new: Tensor, nudged: bool) -> Tensor:
        label, weight = batch.changed, batch.weight
        appeared, disappeared = logits[:, 0], logits[:, -1]
        change = torch.where(is_new, appeared, disappeared)
        missed, invented = label * softplus(-change), (1 - label) * softplus(change)
        errors = self.changed_weight * missed + self.unchanged_weight * invented
        if logits.shape[1] == 2:
            errors = errors + softplus(torch.where(is_new, disappeared, appeared))
            if nudged:  # the sigmoid saturates, so a clear demolition gets almost no gradient
                unstated = label * (batch.direction == 0)
                errors = errors + DIRECTION_WEIGHT * unstated * (disappeared - appeared).sigmoid()
        loss = weighted_mean(errors, weight)
        return loss + _dice(change, label, weight) if self.dice else loss


def in_float32(loss: Callable[..., Tensor], outputs: Outputs, *labels: Tensor) -> Tensor:
    """Return a custom loss without autocast, under which losses such as `BCELoss` fail on CUDA."""
    with torch.autocast(labels[0].device.type, enabled=False):
        return loss(tree_map_only(Tensor, Tensor.float, outputs), *labels)


def _roofs(logits: Tensor, batch: Batch, is_new: Tensor) -> Tensor:
    """Return the roof loss. Where roofs are unlabelled, change labels imply them nearby."""
    labelled, changed = batch.roofs_weight > 0, batch.changed[:, None]
    nearby = interpolate(max_pool2d(max_pool2d(changed, 4), 3, 1, 1), changed.shape[2:]) > 0.5
    implied = changed * torch.stack([~is_new, is_new], dim=1)
    label = torch.where(labelled, batch.roofs, implied)
    trust = IMPLIED_ROOF_WEIGHT * nearby * batch.weight[:, None]
    return segmentation_loss(logits, label, torch.where(labelled, batch.roofs_weight, trust))


def segmentation_loss(logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
    """Return the sum of cross-entropy and the Dice loss, with a weight for each pixel."""
    errors = cross_entropy(logits, label, reduction="none")
    return weighted_mean(errors, weight) + _dice(logits, label, weight)


def _dice(logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
    found = logits.sigmoid()
    return 1 - (2 * weighted_mean(found * label, weight) + 1e-3) / (
        weighted_mean(found + label, weight) + 1e-3
    )
