"""Normalising a network's outputs, which published code returns as a tensor, list or dictionary."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

Outputs = Tensor | Sequence[Tensor] | dict[str, Tensor]

AUXILIARY = "auxiliary"  # name prefix of auxiliary change outputs, used only in training


def named(outputs: Outputs, network: nn.Module) -> dict[str, Tensor]:
    """Return a network's outputs by name. In a list, the first of the widest is "change"."""
    if isinstance(outputs, Tensor):
        outputs = {"change": outputs}
    elif not isinstance(outputs, dict):
        main, *others = sorted(outputs, key=lambda logits: -logits.shape[-1])
        outputs = {"change": main} | {f"{AUXILIARY} {n}": one for n, one in enumerate(others, 1)}
    if getattr(network, "channels", None) != "classes":
        return outputs
    # The difference of two classes' logits gives the same probability as their softmax.
    return outputs | {
        name: logits[:, 1:] - logits[:, :1]
        for name, logits in outputs.items()
        if name.startswith(("change", AUXILIARY)) and logits.shape[1] == 2
    }


def logits_of(network: nn.Module, before: Tensor, after: Tensor) -> dict[str, Tensor]:
    return named(network(before, after), network)


def pixel_errors(logits: Tensor, label: Tensor, pos_weight: Tensor | None = None) -> Tensor:
    """Return each pixel's cross-entropy in float32, for logits with one channel."""
    return binary_cross_entropy_with_logits(
        logits[:, 0].float(), label, reduction="none", pos_weight=pos_weight
    )


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum() / weight.sum().clamp(min=1)
