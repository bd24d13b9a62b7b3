"""Slaney's mel filters, which are librosa's default and so the input of several outside networks.

torchaudio's differ at DNSMOS's odd FFT size, and DNSMOS's worker processes do without torch.
"""

import numpy as np

from lipsplit.types import SAMPLE_RATE, Floats

KNEE_HZ, KNEE_MEL = 1000.0, 15.0  # The scale is linear below this point and logarithmic above.
MELS_PER_LOG = 27 / np.log(6.4)


def slaney_filters(fft_size: int, bands: int, lowest_hz: float = 0, highest_hz: float = SAMPLE_RATE / 2) -> Floats:
    """Triangular filters of equal area, (bands, bins)."""
    mels = np.linspace(_mel(lowest_hz), _mel(highest_hz), bands + 2)
    edges = KNEE_HZ * np.where(mels < KNEE_MEL, mels / KNEE_MEL, np.exp((mels - KNEE_MEL) / MELS_PER_LOG))
    hz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hz, corner, [0, 2 / np.ptp(corner), 0]) for corner in corners], np.float32)


def _mel(hz: float) -> float:
    return KNEE_MEL * hz / KNEE_HZ if hz < KNEE_HZ else KNEE_MEL + MELS_PER_LOG * np.log(hz / KNEE_HZ)
