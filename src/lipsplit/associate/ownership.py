"""The outcome of association: whose each stream is, frame by frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lipsplit.timeline import Span, spans_of
from lipsplit.types import Floats

NOBODY = -1
TALKING = 0.8  # Of full activity.
PAUSE_IN_A_TURN_FRAMES, SHORTEST_TURN_FRAMES = 8, 9


@dataclass(frozen=True)
class Verdict:
    """What each vote gave a person in all, and by how many frames their picture runs late."""

    votes: Mapping[str, float]
    lag_frames: int


@dataclass(frozen=True)
class Ownership:
    """`owners` holds a person's index or `NOBODY`. It, `margins` and `activity` are (2, frames)."""

    owners: NDArray[np.int64]
    margins: NDArray[np.float64]
    activity: Floats
    verdicts: Sequence[Verdict]

    def turns(self, owner: int) -> list[Span]:
        talking = ((self.owners == owner) & (self.activity >= TALKING)).any(0)
        return spans_of(talking, PAUSE_IN_A_TURN_FRAMES, min(SHORTEST_TURN_FRAMES, (len(talking) + 1) // 2))

    def margin(self, owner: int, span: Span) -> float:
        """The median margin of the owner's speech in these frames, on its more active stream."""
        frames = slice(*span)
        activity = self.activity[:, frames] * (self.owners[:, frames] == owner)
        margins = np.take_along_axis(self.margins[:, frames], activity.argmax(0)[None], 0)[0]
        talking = activity.max(0) >= min(TALKING, activity.max())
        return float(np.median(margins[talking]))
