"""What training minimises, given labels that say where things changed but not which way."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

DIRECTION_WEIGHT = 0.5


def change_loss(logits: Tensor, label: Tensor, known: Tensor, knows_direction: bool) -> Tensor:
    """Cross-entropy plus Dice over the `known` pixels, plus direction if the network has one.

    Most labels mark construction, so a young network is told that all do. Once it
    `knows_direction`, either output may answer for a label, and labels that mark demolition
    no longer teach it to call that new.
    """

    def mean(values: Tensor) -> Tensor:
        return (values * known).sum() / known.sum().clamp(min=1)

    change = logits.amax(dim=1) if knows_direction else logits[:, 0]
    found = change.sigmoid()
    dice = 1 - (2 * mean(found * label) + 1e-3) / (mean(found + label) + 1e-3)
    loss = mean(binary_cross_entropy_with_logits(change, label, reduction="none")) + dice
    if logits.shape[1] == 1:
        return loss
    appeared, disappeared = logits.unbind(dim=1)
    other_way = logits.amin(dim=1) if knows_direction else disappeared
    mostly_new = label * (disappeared - appeared).sigmoid()  # lets go of a clear demolition
    return loss + mean(softplus(other_way) + DIRECTION_WEIGHT * mostly_new)
