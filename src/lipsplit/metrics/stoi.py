"""Short-time objective intelligibility (Taal et al., 2011), not extended."""

import warnings

import pystoi

from lipsplit.types import SAMPLE_RATE, Floats


def stoi(estimate: Floats, reference: Floats) -> float:
    """With under 0.4 s of speech in the reference this is pystoi's 1e-5, which the organisers count."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(pystoi.stoi(reference, estimate, SAMPLE_RATE))
