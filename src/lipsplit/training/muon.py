"""Muon (Jordan et al., 2024) for matrices, and AdamW for every other parameter."""

from collections.abc import Callable
from typing import Any

import torch


class Muon(torch.optim.AdamW):
    """One optimiser with AdamW's arguments, since `torch.optim.Muon` refuses anything but matrices."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        gradients = {}
        for group in self.param_groups:
            if matrices := [p for p in group["params"] if p.ndim == 2 and p.grad is not None]:
                # With steps of AdamW's size, both kinds can share a learning rate.
                muon = torch.optim.Muon(matrices, group["lr"], group["weight_decay"], adjust_lr_fn="match_rms_adamw")
                muon.state = self.state
                muon.step()
            for matrix in matrices:
                self.state[matrix].setdefault("step", torch.zeros(()))  # AdamW expects it in any state that it loads.
                gradients[matrix], matrix.grad = matrix.grad, None  # So that AdamW passes it by.
        super().step()
        for matrix, gradient in gradients.items():
            matrix.grad = gradient
        return loss
