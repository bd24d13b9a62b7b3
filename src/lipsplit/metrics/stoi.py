"""Short-time objective intelligibility (Taal et al., 2011), not extended."""

import warnings

from lipsplit.types import SAMPLE_RATE, Floats


def stoi(estimate: Floats, reference: Floats) -> float:
    """STOI, from 0 to 1. With under 0.4 s of speech in the reference it is 1e-5, which the organisers count."""
    import pystoi

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(pystoi.stoi(reference, estimate, SAMPLE_RATE))
