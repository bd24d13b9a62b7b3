"""Kaldi's log-mel filter bank, as WeSpeaker and Fun-ASR use it."""

import torch
from torch import Tensor, nn

FRAME_SAMPLES, HOP = 400, 160
INT16_SCALE = 32768


def fbank_frames(samples: Tensor) -> Tensor:
    """How many frames a wave of this length gives."""
    return 1 + (samples - FRAME_SAMPLES) // HOP


class KaldiFbank(nn.Module):
    """Log-mel features with a Hamming window and no dither: (batch, samples) in [-1, 1] to (batch, frames, bands)."""

    def __init__(self, bands: int = 80) -> None:
        super().__init__()
        self.bands = bands

    def forward(self, waves: Tensor) -> Tensor:
        from torchaudio.compliance.kaldi import fbank

        # Power at the int16 scale overflows half precision.
        with torch.autocast(waves.device.type, enabled=False):
            rows = (waves.float() * INT16_SCALE).split(1)
            return torch.stack([fbank(row, num_mel_bins=self.bands, window_type="hamming") for row in rows])
