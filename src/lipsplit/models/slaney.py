"""Slaney's mel filters, which are librosa's default and so the input of several outside networks."""

import numpy as np

from lipsplit.types import SAMPLE_RATE, Floats

KNEE_HZ, KNEE_MEL = 1000.0, 15.0  # The scale is linear below this point and logarithmic above.
MELS_PER_LOG = 27 / np.log(6.4)


def slaney_filters(fft_size: int, bands: int) -> Floats:
    """(bands, bins): triangles of equal area from 0 Hz to the Nyquist frequency."""
    mels = np.linspace(0, KNEE_MEL + MELS_PER_LOG * np.log(SAMPLE_RATE / 2 / KNEE_HZ), bands + 2)
    edges = KNEE_HZ * np.where(mels < KNEE_MEL, mels / KNEE_MEL, np.exp((mels - KNEE_MEL) / MELS_PER_LOG))
    hz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hz, corner, [0, 2 / np.ptp(corner), 0]) for corner in corners], np.float32)
