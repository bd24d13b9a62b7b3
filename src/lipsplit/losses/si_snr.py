"""SI-SNR with permutation-invariant training."""

from itertools import permutations
from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-8
SILENT_POWER = 1e-8  # -80 dB, or about three steps of 16-bit audio.


class Matched(NamedTuple):
    """`estimates[:, j]` is the one for reference j. `si_snr` and `audible` are (batch, sources)."""

    estimates: Tensor
    si_snr: Tensor
    audible: Tensor
    unordered: Tensor

    @property
    def per_item(self) -> Tensor:
        """In dB, over each item's audible references."""
        return (self.si_snr * self.audible).sum(1) / self.audible.sum(1).clamp_min(1)

    @property
    def loss(self) -> Tensor:
        return -self.per_item.sum() / self.audible.any(1).sum().clamp_min(1)


def match_by_si_snr(estimates: Tensor, references: Tensor, samples: Tensor | None = None) -> Matched:
    """Orders each item's estimates for the best mean SI-SNR. Silent references have no say.

    Args:
        estimates, references: (batch, sources, samples).
        samples: (batch,), how much of each item is not padding.
    """
    if estimates.shape != references.shape:
        raise ValueError(f"estimates {tuple(estimates.shape)} do not fit references {tuple(references.shape)}")
    batch, sources, length = references.shape
    device = references.device
    counts = torch.full((batch, 1, 1), length, device=device) if samples is None else samples[:, None, None]
    valid = torch.arange(length, device=device) < counts

    def centred(waves: Tensor) -> Tensor:
        waves = waves.float() * valid
        return (waves - waves.sum(-1, keepdim=True) / counts) * valid

    # In half precision, epsilon is 0 and a few seconds' energy overflows.
    with torch.autocast(device.type, enabled=False):
        heard, wanted = centred(estimates)[:, :, None], centred(references)[:, None]
        energy = wanted.square().sum(-1, keepdim=True)
        target = wanted * ((heard * wanted).sum(-1, keepdim=True) / (energy + EPSILON))
        # With epsilon above the line too, a silent estimate would score 0 dB and be worth learning.
        pairs = 10 * torch.log10(target.square().sum(-1) / ((heard - target).square().sum(-1) + EPSILON) + EPSILON)
    audible = energy[:, 0, :, 0] > SILENT_POWER * counts[:, 0]
    orders = torch.tensor(list(permutations(range(sources))), device=device)
    candidates = pairs[:, orders, torch.arange(sources, device=device)]
    rows, best = torch.arange(batch, device=device), (candidates * audible[:, None]).sum(-1).argmax(1)
    return Matched(estimates[rows[:, None], orders[best]], candidates[rows, best], audible, estimates)
