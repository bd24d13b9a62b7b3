"""Permutation-invariant log-MSE, thresholded below the mixture, for which silence is a target like any other."""

from itertools import permutations

import torch
from torch import Tensor, nn

FLOOR = 1e-3  # Of the mixture's power. An error that is 30 dB down is as good as none.


def log_error(estimates: Tensor, references: Tensor, mixtures: Tensor) -> Tensor:
    """(batch,): each item's mean error level in dB against its mixture, in the best order of its estimates.

    Unlike SI-SNR it counts gain, so a separator learns to give each voice its true level.

    Args:
        estimates, references: (batch, sources, samples).
        mixtures: (batch, samples).
    """
    power = mixtures.float().square().mean(-1)[:, None, None] + 1e-12
    errors = (estimates.float()[:, :, None] - references.float()[:, None]).square().mean(-1)
    levels, sources = 10 * torch.log10(errors / power + FLOOR), range(references.shape[1])
    return torch.stack([levels[:, list(order), list(sources)].mean(1) for order in permutations(sources)]).amin(0)


class LogErrorLoss(nn.Module):
    """`log_error` as a separator's main loss."""

    def forward(self, estimates: Tensor, references: Tensor, mixtures: Tensor, samples: Tensor) -> Tensor:
        valid = torch.arange(estimates.shape[-1], device=estimates.device) < samples[:, None, None]
        return log_error(estimates * valid, references, mixtures)
