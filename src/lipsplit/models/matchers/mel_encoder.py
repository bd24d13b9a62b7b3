"""AV-CLIP's light audio encoder: convolutions over a log-mel spectrogram."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.mel import COLUMNS_PER_FRAME, MelPower
from lipsplit.models.matchers.temporal import TemporalStack, high_passed
from lipsplit.types import SAMPLES_PER_FRAME

LEVEL_REACH_FRAMES = 25
FLOOR = 1e-5  # Of the loudest sound nearby. What is fainter is noise, or left over from the other voice.


class LogMelEncoder(nn.Module):
    """Takes (batch, 640 x frames) at any level. With `high_pass`, it also sees each band less its local mean."""

    def __init__(
        self, bands: int = 20, channels: int = 96, blocks: int = 4, width: int = 32, high_pass: bool = False
    ) -> None:
        super().__init__()
        self.mel = MelPower(bands, 100, 7000)
        self.high_pass = high_pass
        self.stack = TemporalStack((4 if high_pass else 2) * bands, channels, blocks, width)

    def forward(self, waves: Tensor, valid: Tensor) -> Tensor:
        power = self.mel(waves * valid.repeat_interleave(SAMPLES_PER_FRAME, 1))
        halves = power.unflatten(1, (-1, 2, COLUMNS_PER_FRAME // 2)).mean(3).flatten(2) * valid[..., None]
        loudest = F.max_pool1d(halves.sum(-1)[:, None], 2 * LEVEL_REACH_FRAMES + 1, 1, LEVEL_REACH_FRAMES).mT
        levels = torch.log(halves / loudest.clamp_min(1e-20) + FLOOR) / (-math.log(FLOOR) / 4) + 3
        return self.stack(torch.cat([levels, 2 * high_passed(levels, valid)], -1) if self.high_pass else levels, valid)
