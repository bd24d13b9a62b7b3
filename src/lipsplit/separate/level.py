"""Giving separated streams the level that they have in the mixture."""

import torch
from torch import Tensor

RIDGE = 1e-6


def match_mixture_level(estimates: Tensor, mixture: Tensor) -> Tensor:
    """Restores each estimate's gain and sign, which SI-SDR leaves free, and removes its mean.

    The fit is joint, because a near-silent estimate fitted alone would be raised to explain the other voice.

    Args:
        estimates: (batch, sources, samples).
        mixture: (batch, samples).
    """
    estimates = estimates.double() - estimates.double().mean(-1, keepdim=True)
    gram = estimates @ estimates.mT
    energy = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    ridge = (RIDGE * energy + 1e-300) * torch.eye(gram.shape[1], device=gram.device, dtype=gram.dtype)
    return (estimates * torch.linalg.solve(gram + ridge, estimates @ mixture.double()[..., None])).float()
