"""Muon (Jordan et al., 2024) for hidden convolutions and matrices, and AdamW for the rest.

Muon moves every direction of a weight matrix equally far, which learns more from a short run
than AdamW alone. PyTorch's own Muon takes no convolutions.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Row counts that use Muon. Output layers have fewer, and larger layers orthogonalise too slowly.
MUON_ROWS = range(9, 257)


class Muon(torch.optim.Optimizer):
    def __init__(
        self, groups: list[dict[str, Any]], momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        """`dtype` is that of the orthogonalisation, which needs little precision."""
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self.momentum, self.dtype = momentum, dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weight in (p for p in group["params"] if p.grad is not None):
                    decay = group["weight_decay"] if weight.ndim > 1 else 0
                    update = self._update(weight, weight.grad)
                    weight.mul_(1 - group["lr"] * decay).sub_(update, alpha=group["lr"])
        return loss

    def _update(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state.update(steps=0, mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
        state["steps"] += 1
        mean: Tensor = state["mean"].lerp_(gradient, 1 - self.momentum)
        if weight.ndim > 1 and len(weight) in MUON_ROWS and weight.shape[1] > 1:  # not depthwise
            matrix = gradient.lerp(mean, self.momentum).flatten(1)
            size: float = 0.2 * max(matrix.shape) ** 0.5  # matches the size of an AdamW step
            return _orthogonalised(matrix.to(self.dtype)).view(weight.shape) * size
        square: Tensor = state["square"].lerp_(gradient.square(), 0.01)
        spread = square.div(1 - 0.99 ** state["steps"]).sqrt_().add_(1e-8)
        return torch.div(mean, spread.mul_(1 - self.momentum ** state["steps"]))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix after five Newton-Schulz steps, which bring singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
