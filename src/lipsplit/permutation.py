"""Choosing the best one-to-one pairing from pairwise scores."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Pairing(NamedTuple):
    """`rows[j]` goes with column j. `margin` is the lead over the next best pairing, so 0 is a tie."""

    rows: tuple[int, ...]
    margin: float


def best_pairing(scores: NDArray[np.floating]) -> Pairing:
    """Gives each column of (rows, columns) its own row, for the highest sum. A tie keeps the order."""
    rows, columns = scores.shape
    if rows < columns or not np.isfinite(scores).all():
        raise ValueError(f"pairing needs finite scores and a row for every column, not {scores.tolist()}")
    candidates = list(permutations(range(rows), columns))
    totals = np.array([scores[list(candidate), range(columns)].sum() for candidate in candidates])
    best, *others = np.argsort(-totals, kind="stable")
    return Pairing(candidates[best], float(totals[best] - totals[others[0]]) if others else float("inf"))
