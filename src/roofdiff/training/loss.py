"""What training minimises."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import softplus

from roofdiff.training.data.sampling import Batch
from roofdiff.training.recipe import Recipe

DIRECTION_WEIGHT = 0.5

# How a label that gives no direction is read. Most labels mark construction, so a young network
# is told that all do. Later either output may answer for a label, and labels that mark demolition
# no longer teach it to call that new. A network that is being tuned needs no nudge at all.
Reading = Literal["new", "mostly new", "either"]


@dataclass(frozen=True)
class Loss:
    """Cross-entropy with a weight a class (FWA-BiLSTM's eq. 7), and perhaps Dice."""

    changed_weight: float = 1
    unchanged_weight: float = 1
    dice: bool = False

    @classmethod
    def of(cls, recipe: Recipe, changed_share: float) -> "Loss":
        if recipe.loss != "weighted-cross-entropy":
            return cls(dice=recipe.loss == "cross-entropy+dice")
        by_share = changed_share**-0.5, max(1 - changed_share, 1e-6) ** -0.5
        changed, unchanged = recipe.class_weights or by_share
        return cls(changed, unchanged)

    def __call__(self, logits: Tensor, batch: Batch, reading: Reading) -> Tensor:
        label, known = batch.label, batch.known

        def mean(values: Tensor) -> Tensor:
            return (values * known).sum() / known.sum().clamp(min=1)

        appeared, disappeared = logits[:, 0], logits[:, -1]
        stated = batch.direction != 0
        guess = (appeared >= disappeared) | (reading == "new")
        is_new = torch.where(stated, batch.direction > 0, guess)
        change = torch.where(is_new, appeared, disappeared)

        missed, invented = label * softplus(-change), (1 - label) * softplus(change)
        loss = mean(self.changed_weight * missed + self.unchanged_weight * invented)
        if self.dice:
            found = change.sigmoid()
            loss = loss + 1 - (2 * mean(found * label) + 1e-3) / (mean(found + label) + 1e-3)
        if logits.shape[1] == 1:
            return loss
        loss = loss + mean(softplus(torch.where(is_new, disappeared, appeared)))
        if reading == "either":
            return loss
        nudge = (
            label * ~stated * (disappeared - appeared).sigmoid()
        )  # lets go of a clear demolition
        return loss + DIRECTION_WEIGHT * mean(nudge)
