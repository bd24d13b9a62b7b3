"""A small network over time, for the light encoders."""

import torch.nn.functional as F
from torch import Tensor, nn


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
