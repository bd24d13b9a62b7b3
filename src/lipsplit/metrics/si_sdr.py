"""SI-SDR as the organisers compute it, and what an ideal mask would reach."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipsplit.types import Floats

EPSILON = float(np.finfo(np.float32).eps)
MASK_HOP = 256  # Half of the mask's 32 ms window.


def si_sdr(estimate: Floats, reference: Floats) -> float:
    """Scale-invariant SDR in dB. The mean is kept, and an all-zero estimate scores 0 dB, so it is unfit as a loss."""
    heard, wanted = estimate.astype(np.float64), reference.astype(np.float64)
    target = wanted * (heard @ wanted + EPSILON) / (wanted @ wanted + EPSILON)
    error = target - heard
    return float(10 * np.log10((target @ target + EPSILON) / (error @ error + EPSILON)))


def ideal_mask_si_sdr(mixture: Floats, reference: Floats) -> float:
    """The SI-SDR of the best gain from 0 to 1 in each time-frequency bin, chosen with the reference in hand."""
    window = np.sin(np.pi * np.arange(2 * MASK_HOP) / (2 * MASK_HOP))
    padded = np.pad([mixture, reference], ((0, 0), (MASK_HOP, 2 * MASK_HOP)))
    # Each is (frames, bins).
    mixed, wanted = np.fft.rfft(sliding_window_view(padded, len(window), axis=1)[:, ::MASK_HOP] * window)
    mask = np.clip((wanted * mixed.conj()).real / (np.abs(mixed) ** 2 + 1e-20), 0, 1)
    frames = np.fft.irfft(mask * mixed) * window
    masked = (frames[:-1, MASK_HOP:] + frames[1:, :MASK_HOP]).ravel()
    return si_sdr(masked[: len(reference)], reference)
