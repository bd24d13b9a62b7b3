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
    centred = estimates.float() - estimates.float().mean(-1, keepdim=True)
    # At a peak of 1, float32 is enough for any level. Apple's GPUs have no float64.
    unit = centred / centred.detach().abs().amax((1, 2), keepdim=True).clamp_min(1e-30)
    # Sums of products, since autocast and TF32 would round a matrix product too coarsely for the ridge.
    gram = (unit[:, :, None] * unit[:, None]).sum(-1)  # (batch, sources, sources)
    projections = (unit * mixture.float()[:, None]).sum(-1, keepdim=True)  # (batch, sources, 1)
    energy = gram.diagonal(dim1=1, dim2=2).sum(1).clamp_min(1)[:, None, None]
    ridge = RIDGE * energy * torch.eye(gram.shape[1], device=gram.device)
    return unit * torch.linalg.solve(gram + ridge, projections)
