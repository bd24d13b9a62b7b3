"""The outcome of association: whose each stream is, frame by frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lipsplit.timeline import Span, spans_of
from lipsplit.types import Floats

NOBODY = -1
TALKING = 0.8  # Of full activity.
PAUSE_IN_A_TURN_FRAMES, SHORTEST_TURN_FRAMES = 8, 9


@dataclass(frozen=True)
class VoteSummary:
    """What each vote gave a person in all, and by how many frames their picture runs late."""

    votes: Mapping[str, float]
    lag_frames: int


@dataclass(frozen=True)
class Assignment:
    """`owners` holds a person's index or `NOBODY`. It, `margins` and `activity` are (2, frames).

    `crowded` marks the frames in which more than two people seem to talk.
    """

    owners: NDArray[np.int64]
    margins: NDArray[np.float64]
    activity: Floats
    summaries: Sequence[VoteSummary] = ()
    crowded: NDArray[np.bool_] | None = None

    def turns(self, owner: int) -> list[Span]:
        talking = ((self.owners == owner) & (self.activity >= TALKING)).any(0)
        return spans_of(talking, PAUSE_IN_A_TURN_FRAMES, min(SHORTEST_TURN_FRAMES, (len(talking) + 1) // 2))

    def margins_of(self, owner: int) -> NDArray[np.float64]:
        """(frames,): the margin of the owner's more active stream, and NaN where the owner is not talking."""
        activity = self.activity * (self.owners == owner)
        margins = np.take_along_axis(self.margins, activity.argmax(0)[None], 0)[0]
        return np.where(activity.max(0) >= TALKING, margins, np.nan)

    def among(self, people: Sequence[int]) -> Assignment:
        """With only these people, numbered afresh. What the others had is nobody's."""
        numbers = np.full(len(self.summaries) + 1, NOBODY)
        numbers[list(people)] = range(len(people))
        return replace(self, owners=numbers[self.owners], summaries=[self.summaries[index] for index in people])


def unassigned(activity: Floats) -> Assignment:
    """Each stream as an owner of its own."""
    return Assignment(np.indices(activity.shape)[0], np.zeros(activity.shape), activity)
