"""The MFCCs that SyncNet was trained on: those of python_speech_features at its defaults.

torchaudio's differ: these snap the filters' corners to FFT bins, and pre-emphasise the whole wave.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.kaldi_fbank import FRAME_SAMPLES, HOP, INT16_SCALE
from lipsplit.types import SAMPLE_RATE

FFT_SIZE, BANDS, CEPSTRA, LIFTER = 512, 26, 13, 22
PRE_EMPHASIS = 0.97
FLOOR = 2.220446e-16


def pre_emphasised(waves: Tensor) -> Tensor:
    return waves - PRE_EMPHASIS * F.pad(waves, (1, -1))


class MFCC(nn.Module):
    """Cepstra: (batch, samples) in [-1, 1] to (batch, frames, 13). Frame i starts at sample 160 i."""

    filters: Tensor
    cosines: Tensor

    def __init__(self) -> None:
        super().__init__()
        hz = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), BANDS + 2))
        corners = np.lib.stride_tricks.sliding_window_view(np.floor((FFT_SIZE + 1) * hz / SAMPLE_RATE), 3)
        filters = np.array([np.interp(np.arange(FFT_SIZE // 2 + 1), corner, [0, 1, 0]) for corner in corners])
        orders = np.arange(1, CEPSTRA)
        cosines = np.sqrt(2 / BANDS) * np.cos(np.pi * orders * (np.arange(BANDS)[:, None] + 0.5) / BANDS)
        cosines *= 1 + LIFTER / 2 * np.sin(np.pi * orders / LIFTER)
        self.register_buffer("filters", torch.tensor(filters.T).float(), persistent=False)
        self.register_buffer("cosines", torch.tensor(cosines).float(), persistent=False)

    def forward(self, waves: Tensor) -> Tensor:
        with torch.autocast(waves.device.type, enabled=False):
            missing = max(FRAME_SAMPLES - waves.shape[1], (FRAME_SAMPLES - waves.shape[1]) % HOP)
            frames = F.pad(pre_emphasised(waves.float() * INT16_SCALE), (0, missing)).unfold(1, FRAME_SAMPLES, HOP)
            power = torch.fft.rfft(frames, FFT_SIZE).abs().square() / FFT_SIZE
            # The frame's whole power takes the place of the first cepstrum.
            total, bands = (x.clamp_min(FLOOR).log() for x in (power.sum(-1, keepdim=True), power @ self.filters))
            return torch.cat([total, bands @ self.cosines], -1)
