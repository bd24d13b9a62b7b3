"""Trading time for memory in training."""

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


def run_layer(layer: nn.Module, x: Tensor, recompute: bool) -> Tensor:
    """With `recompute`, a training step keeps only `x`, and runs the layer again for its gradient."""
    if recompute and layer.training and torch.is_grad_enabled():
        return checkpoint(layer, x, use_reentrant=False)
    return layer(x)
