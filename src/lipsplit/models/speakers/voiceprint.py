"""A small voice embedding: enough to tell apart the few people of one recording, not to identify anyone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.matchers.mel_encoder import LogMelEncoder
from lipsplit.types import SAMPLES_PER_FRAME


class Voiceprint(nn.Module):
    """(batch, samples) to (batch, frames, width). A voiceprint is the direction of the sum over some frames.

    Attributes:
        calibration: (slope, threshold), which turn a frame's cosine into a log-likelihood ratio.
    """

    calibration: Tensor

    def __init__(self, bands: int = 64, channels: int = 160, blocks: int = 4, width: int = 96) -> None:
        super().__init__()
        self.encoder = LogMelEncoder(bands, channels, blocks, width)
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def forward(self, waves: Tensor) -> Tensor:
        waves = F.pad(waves, (0, -waves.shape[1] % SAMPLES_PER_FRAME))
        return self.encoder(waves, torch.ones_like(waves[:, ::SAMPLES_PER_FRAME], dtype=torch.bool)).float()
