"""Mel spectrograms at four columns to a video frame."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.types import SAMPLE_RATE, SAMPLES_PER_FRAME

COLUMNS_PER_FRAME = 4
HOP = SAMPLES_PER_FRAME // COLUMNS_PER_FRAME
FFT_SIZE = 400


class MelPower(nn.Module):
    """A mel power spectrogram: (batch, samples) to (batch, samples // 160, bands), each centred on its hop."""

    window: Tensor
    filters: Tensor

    def __init__(self, bands: int, lowest_hz: float, highest_hz: float) -> None:
        super().__init__()
        # torchaudio's melscale_fbanks gives these filters, but its import would slow every start of `separate`.
        low, high = torch.log1p(torch.tensor([lowest_hz, highest_hz]) / 700).tolist()
        edges = 700 * torch.expm1(torch.linspace(low, high, bands + 2))
        hz = torch.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)[:, None]
        rising, falling = (hz - edges[:-2]) / edges.diff()[:-1], (edges[2:] - hz) / edges.diff()[1:]
        self.register_buffer("filters", torch.minimum(rising, falling).clamp_min(0), persistent=False)
        self.register_buffer("window", torch.hann_window(FFT_SIZE), persistent=False)

    def forward(self, waves: Tensor) -> Tensor:
        with torch.autocast(waves.device.type, enabled=False):
            margin = (FFT_SIZE - HOP) // 2
            spectra = torch.fft.rfft(F.pad(waves.float(), (margin, margin)).unfold(-1, FFT_SIZE, HOP) * self.window)
            return (spectra.real.square() + spectra.imag.square()) @ self.filters
