"""The result of association: whose each stream is, frame by frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lipsplit.timeline import Span, spans_of
from lipsplit.types import Floats

NOBODY = -1
TALKING = 0.8  # Of full activity.
PAUSE_IN_A_TURN_FRAMES, SHORTEST_TURN_FRAMES = 8, 9


def shortest_turn(frames: int) -> int:
    """The fewest frames that make a turn in a recording of this length, so that a very short one can have any."""
    return min(SHORTEST_TURN_FRAMES, (frames + 1) // 2)


@dataclass(frozen=True)
class VoteSummary:
    """Each vote's total score for one person, by how many frames their picture runs late, and if they seem to talk."""

    votes: Mapping[str, float]
    lag_frames: int
    lips_move: bool = True


@dataclass(frozen=True)
class Assignment:
    """The diarization of two streams.

    Attributes:
        owners: (2, frames), a person's index or `NOBODY`.
        confidence: (2, frames), the probability that the owner is right.
        activity: (2, frames), from 0 to 1: how surely the stream holds speech.
        summaries: One for each person.
        crowded: (frames,), where more than two people seem to talk.
        warnings: What the user should know of the recording.
    """

    owners: NDArray[np.int64]
    confidence: NDArray[np.float64]
    activity: Floats
    summaries: Sequence[VoteSummary] = ()
    crowded: NDArray[np.bool_] | None = None
    warnings: Sequence[str] = ()

    @classmethod
    def by_stream(cls, activity: Floats) -> Assignment:
        """Each stream as an owner of its own, for a recording with no faces."""
        owners = np.arange(len(activity))[:, None].repeat(activity.shape[1], 1)
        return cls(owners, np.full(activity.shape, 0.5), activity)

    def turns(self, owner: int) -> list[Span]:
        talking = ((self.owners == owner) & (self.activity >= TALKING)).any(0)
        return spans_of(talking, PAUSE_IN_A_TURN_FRAMES, shortest_turn(len(talking)))

    def among(self, people: Sequence[int]) -> Assignment:
        """The same with only these people, numbered afresh. What the others had is nobody's."""
        numbers = np.full(len(self.summaries) + 1, NOBODY)
        numbers[list(people)] = range(len(people))
        return replace(self, owners=numbers[self.owners], summaries=[self.summaries[index] for index in people])
