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


class Muon(torch.optim.AdamW):
    def __init__(
        self, groups: list[dict[str, Any]], momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        """`dtype` is that of the orthogonalisation, which needs little precision."""
        split = [
            group | {"params": [p for p in group["params"] if (p.ndim > 1) == decays]} | decay
            for group in groups
            for decays, decay in ((True, {}), (False, {"weight_decay": 0}))
        ]
        super().__init__(split, 0.0, (momentum, 0.99), weight_decay=weight_decay)
        self.momentum, self.dtype = momentum, dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        hidden = [(p, g) for g in self.param_groups for p in g["params"] if _is_hidden(p)]
        with torch.no_grad():
            directions = [self._direction(weight) for weight, _ in hidden]
            # A GPU is quickest with all matrices at once, and a CPU without the padding.
            on_gpu = any(matrix.is_cuda for matrix in directions)
            batches = [directions] if on_gpu else [[matrix] for matrix in directions]
            updates = [one for batch in batches for one in _orthogonalised(batch, self.dtype)]
            for (weight, group), update in zip(hidden, updates, strict=True):
                size = 0.2 * max(update.shape) ** 0.5  # matches the size of an AdamW step
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.view(weight.shape), alpha=group["lr"] * size)
                weight.grad = None  # so that AdamW skips it
        super().step()
        return loss

    def _direction(self, weight: Any) -> Tensor:
        """Return the weight's gradient with Nesterov momentum, as a matrix."""
        if not (state := self.state[weight]):
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        mean = state["exp_avg"].lerp_(weight.grad, 1 - self.momentum)
        return torch.lerp(weight.grad, mean, self.momentum).flatten(1)


def _is_hidden(weight: Tensor) -> bool:
    is_matrix = weight.ndim > 1 and weight.shape[1] > 1  # a depthwise convolution is none
    return weight.grad is not None and is_matrix and len(weight) in MUON_ROWS


def _orthogonalised(matrices: list[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """Return the matrices after five Newton-Schulz steps, which bring singular values near 1."""
    rows, columns = (max(sides) for sides in zip(*(m.shape for m in matrices), strict=True))
    x = matrices[0].new_zeros((len(matrices), rows, columns), dtype=dtype)
    for padded, matrix in zip(x, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    x /= x.norm(dim=(1, 2), keepdim=True) + 1e-7
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return [one[: len(m), : m.shape[1]] for one, m in zip(x, matrices, strict=True)]
