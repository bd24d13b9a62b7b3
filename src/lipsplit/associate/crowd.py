"""Noticing that more people talk at once than the separator has streams for."""

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.costs import Costs
from lipsplit.associate.viterbi import Scores
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, STREAMS, Floats

REACH_FRAMES = FRAME_RATE
BOTH_BUSY = 0.7


def crowded_frames(scores: Scores, activity: Floats, rules: Costs) -> NDArray[np.bool_]:
    """Where both streams are busy, and more than two faces each fit one of them better than nobody does.

    `scores` is (streams, faces, frames).
    """
    both = activity.min(0)
    lead = around((scores + rules.nobody_per_frame * activity[:, None]) * both * (scores != 0), REACH_FRAMES).sum(-1)
    return ((lead.max(0) > 0).sum(0) > STREAMS) & (around(both, REACH_FRAMES).mean(-1) > BOTH_BUSY)
