"""DAVE's scene classifier: was a mixture recorded as it is, or made by adding two recordings?"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.mel import FFT_SIZE, MelPower

PERCENTILES = (0.05, 0.25, 0.5, 0.9)
FLOOR = 1e-9  # Of the mean power.


class SceneRouter(nn.Module):
    """Logistic regression on a mixture's spectral statistics. It gives the log-odds of a real recording."""

    def __init__(self, bands: int = 16) -> None:
        super().__init__()
        self.mel = MelPower(bands, 50, 7800)
        self.linear = nn.Linear(bands * (len(PERCENTILES) + 2), 1)

    def statistics(self, wave: Tensor) -> Tensor:
        """For each band, percentiles of its level, its spread and how fast it changes. Gain makes no difference."""
        power = self.mel(F.pad(wave, (0, max(FFT_SIZE - len(wave), 0)))[None])[0]
        levels = (power / power.mean().clamp_min(1e-30) + FLOOR).log()
        percentiles = levels.quantile(levels.new_tensor(PERCENTILES), dim=0).flatten()
        return torch.cat([percentiles, levels.std(0), levels.diff(dim=0).abs().mean(0)])

    def forward(self, statistics: Tensor) -> Tensor:
        return self.linear(statistics)[..., 0]
