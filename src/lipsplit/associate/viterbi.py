"""Viterbi decoding of who owns each of two streams."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Path:
    """The best path. `owners` is (2, frames), and `margins` its lead over the best that differs in that place."""

    owners: NDArray[np.int64]
    margins: Scores


def best_path(scores: Scores, change_costs: Scores, swap_costs: Scores) -> Path:
    """Viterbi's algorithm, run from both ends so that every choice also gets its margin.

    Args:
        scores: (frames, owners, owners), for the first stream's owner and the second's.
        change_costs: (2, frames), for a stream to change its owner on entering a frame.
        swap_costs: (frames,), for the two to trade owners instead.
    """
    costs = np.vstack([change_costs, swap_costs]).T.tolist()
    before, after = np.zeros_like(scores), np.zeros_like(scores)
    for frame in range(1, len(scores)):
        before[frame] = _step(before[frame - 1] + scores[frame - 1], *costs[frame])
        after[-frame - 1] = _step(after[-frame] + scores[-frame], *costs[-frame])
    through = before + scores + after
    # Rounding must not decide between paths that are equally good.
    rounded = np.round(through - through.max((1, 2), keepdims=True), 7)
    owners = np.stack(np.unravel_index(rounded.reshape(len(scores), -1).argmax(1), scores.shape[1:]))
    ranked = np.sort(np.stack([rounded.max(2), rounded.max(1)]), axis=-1)
    return Path(owners, ranked[..., -1] - ranked[..., -2])


def _step(best: Scores, first_cost: float, second_cost: float, swap_cost: float) -> Scores:
    changed = np.maximum(best, best.max(0) - first_cost)
    changed = np.maximum(changed, changed.max(1, keepdims=True) - second_cost)
    return np.maximum(changed, best.T - swap_cost)
