"""Means with bootstrap intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES, RESAMPLES_AT_ONCE = 2000, 250
PERCENTILES = (2.5, 97.5)


class Mean(NamedTuple):
    """`low` and `high` bound a 95% interval, and are None where one recording is all there is."""

    value: float
    n: int
    low: float | None
    high: float | None


def mean_with_interval(values: Sequence[float], recordings: Sequence[str], seed: int) -> Mean:
    """Resamples whole recordings: a clip's two items fail together, and both tracks hold the same sound."""
    _, group = np.unique(recordings, return_inverse=True)
    sums, counts = np.bincount(group, values), np.bincount(group)
    mean = float(np.mean(values))
    if len(counts) < 2:
        return Mean(mean, len(values), None, None)
    random, means = np.random.default_rng(seed), []
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        drawn = random.integers(len(counts), size=(RESAMPLES_AT_ONCE, len(counts)))
        means.append(sums[drawn].sum(1) / counts[drawn].sum(1))
    low, high = np.percentile(means, PERCENTILES).tolist()
    return Mean(mean, len(values), low, high)
