"""Muon (Jordan et al., 2024) for matrices, and AdamW for every other parameter."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 5
ADAM_STEP = 0.2  # The usual size of one, which lets both kinds share a learning rate.


class Muon(torch.optim.AdamW):
    """Takes AdamW's arguments. torch's own Muon takes matrices only, and works on one at a time."""

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        gradients = {}
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in (p for p in group["params"] if p.ndim == 2 and p.grad is not None):
                gradients[matrix], matrix.grad = matrix.grad, None  # So that AdamW passes it by.
                by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                updates = orthogonalised(torch.stack([self._nesterov(p, gradients[p]) for p in matrices]))
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.add_(update, alpha=-group["lr"] * ADAM_STEP * max(shape) ** 0.5)
        super().step()
        for matrix, gradient in gradients.items():
            matrix.grad = gradient
        return loss

    def _nesterov(self, matrix: Tensor, gradient: Tensor) -> Tensor:
        if not (state := self.state[matrix]):
            # AdamW expects a count of steps in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)


def orthogonalised(matrices: Tensor) -> Tensor:
    """(count, rows, columns), with the same singular vectors and every singular value near 1."""
    if matrices.shape[1] < matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(ITERATIONS):
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), beta=linear)
    return x
