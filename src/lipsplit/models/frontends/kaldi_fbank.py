"""Kaldi's log-mel filter bank, as WeSpeaker and Fun-ASR use it, with a gradient to the waveform."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.types import SAMPLE_RATE

FRAME_SAMPLES, HOP, FFT_SIZE = 400, 160, 512
LOWEST_HZ = 20.0
PRE_EMPHASIS = 0.97
INT16_SCALE = 32768


def fbank_frames(samples: Tensor) -> Tensor:
    """How many frames a wave of this length gives."""
    return 1 + (samples - FRAME_SAMPLES) // HOP


class KaldiFbank(nn.Module):
    """(batch, samples) in [-1, 1] to (batch, frames, bands), with a Hamming window and no dither."""

    window: Tensor
    filters: Tensor

    def __init__(self, bands: int = 80) -> None:
        super().__init__()
        # The triangles are straight on the mel scale, so its constant factor cancels.
        mels = torch.log1p(torch.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE, dtype=torch.float64) / 700)
        lowest = torch.log1p(torch.tensor(LOWEST_HZ / 700, dtype=torch.float64))
        edges = torch.linspace(lowest, mels[-1], bands + 2, dtype=torch.float64)
        filters = 1 - (mels[:, None] - edges[1:-1]).abs() / (edges[1] - edges[0])
        self.register_buffer("filters", filters.clamp_min(0).float(), persistent=False)
        self.register_buffer("window", torch.hamming_window(FRAME_SAMPLES, periodic=False), persistent=False)

    def forward(self, waves: Tensor) -> Tensor:
        # Power at the int16 scale overflows half precision.
        with torch.autocast(waves.device.type, enabled=False):
            frames = (waves.float() * INT16_SCALE).unfold(-1, FRAME_SAMPLES, HOP)
            frames = frames - frames.mean(-1, keepdim=True)
            frames = frames - PRE_EMPHASIS * F.pad(frames, (1, -1), mode="replicate")
            spectra = torch.fft.rfft(frames * self.window, FFT_SIZE)
            power = spectra.real.square() + spectra.imag.square()
            return (power @ self.filters).clamp_min(torch.finfo(torch.float32).eps).log()
