"""Short-time objective intelligibility (Taal et al., 2011), and its extended form (Jensen and Taal, 2016)."""

import warnings

import numpy as np

from lipsplit.types import SAMPLE_RATE, Floats


def stoi(estimate: Floats, reference: Floats, extended: bool = False) -> float:
    """STOI, from 0 to 1. With under 0.4 s of speech in the reference it is 1e-5, which the organisers count."""
    import pystoi

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(pystoi.stoi(reference, estimate, SAMPLE_RATE, extended))


def estoi(estimate: Floats, reference: Floats) -> float:
    """Extended STOI, which suits interfering speech better."""
    # pystoi dithers with NumPy's global generator, which decides the score wherever the estimate is silent.
    state = np.random.get_state()
    np.random.seed(0)
    try:
        return stoi(estimate, reference, extended=True)
    finally:
        np.random.set_state(state)
