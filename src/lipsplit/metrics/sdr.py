"""The signal-to-distortion ratio of BSS Eval (Vincent et al., 2006), as mir_eval and torchmetrics compute it."""

import numpy as np

from lipsplit.types import Floats

FILTER_TAPS = 512
EPSILON = 1e-12  # Keeps a perfect or a silent estimate finite, at +-120 dB.


def sdr(estimate: Floats, reference: Floats) -> float:
    """SDR in dB. Whatever a filter of 512 taps can make of the reference counts as signal."""
    from scipy.linalg import solve_toeplitz

    if not reference.any():
        raise ValueError("SDR is undefined for a silent reference")
    heard, wanted = estimate.astype(np.float64), reference.astype(np.float64)
    size = 1 << (len(wanted) + FILTER_TAPS).bit_length()
    spectrum = np.fft.rfft(wanted, size)
    # Each is (taps,): the reference's correlation with itself, and with the estimate.
    own, cross = np.fft.irfft(spectrum.conj() * [spectrum, np.fft.rfft(heard, size)])[:, :FILTER_TAPS]
    explained = np.clip(cross @ solve_toeplitz(own, cross) / (heard @ heard or 1), EPSILON, 1 - EPSILON)
    return float(10 * np.log10(explained / (1 - explained)))
