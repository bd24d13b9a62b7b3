"""Layers over time, for the light encoders."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SYLLABLE_FRAMES = 5


class TemporalStack(nn.Module):
    """(batch, frames, inputs) to (batch, frames, outputs), seeing `blocks` frames to either side.

    So short a view holds a sound or two but no word, which is what carries over to other speakers and languages.
    """

    def __init__(self, inputs: int, channels: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.entry = nn.Linear(inputs, channels)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(blocks + 1))
        self.neighbours = nn.ModuleList(nn.Conv1d(channels, channels, 3, padding=1) for _ in range(blocks))
        self.mixers = nn.ModuleList(nn.Linear(channels, channels) for _ in range(blocks))
        self.exit = nn.Linear(channels, outputs)

    def forward(self, features: Tensor, valid: Tensor) -> Tensor:
        x = self.entry(features)
        for norm, neighbours, mixer in zip(self.norms, self.neighbours, self.mixers, strict=False):
            x = x + mixer(F.gelu(neighbours((norm(x) * valid[..., None]).mT).mT))
        return self.exit(self.norms[-1](x))


class Whitening(nn.Module):
    """Decorrelates zero-mean features by their running covariance. `ridge` is relative to the mean variance."""

    covariance: Tensor
    batches: Tensor

    def __init__(self, features: int, ridge: float) -> None:
        super().__init__()
        self.ridge = ridge
        self.register_buffer("covariance", torch.eye(features))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            rows = features.float().flatten(0, -2)
            if self.training:
                self.batches += 1
                self.covariance.lerp_(rows.detach().T @ rows.detach() / len(rows), 1 / self.batches)
            ridge = self.ridge * self.covariance.diagonal().mean() + 1e-12
            factor = torch.linalg.cholesky(self.covariance + ridge * torch.eye(rows.shape[1], device=rows.device))
            return torch.linalg.solve_triangular(factor.T, rows, upper=True, left=False).reshape(features.shape)


def smoothed(features: Tensor, valid: Tensor, deviation_frames: int) -> Tensor:
    """The Gaussian mean over the valid frames around each of (batch, frames, features)."""
    with torch.autocast(features.device.type, enabled=False):
        reach, weights = 3 * deviation_frames, valid[..., None].float()
        kernel = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=features.device) / deviation_frames) ** 2)
        rows = torch.cat([features.float() * weights, weights], -1).mT
        sums = F.conv1d(rows, kernel.expand(rows.shape[1], 1, -1), padding=reach, groups=rows.shape[1]).mT
        return sums[..., :-1] / sums[..., -1:].clamp_min(1e-6)


def high_passed(features: Tensor, valid: Tensor) -> Tensor:
    """What changes at the pace of syllables, without what tells who speaks, or into which microphone."""
    return (features - smoothed(features, valid, SYLLABLE_FRAMES)) * valid[..., None]
