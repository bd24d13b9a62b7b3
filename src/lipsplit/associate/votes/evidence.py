"""What a vote hands to association, and how votes are put on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lipsplit.errors import ModelError
from lipsplit.types import FRAME_RATE, Clip, Floats

LAG_BLOCK_FRAMES = 2 * FRAME_RATE
# A priori, in nats: most videos are within a frame or two of their sound, and a few are far off.
LAG_COST_PER_FRAME, LAG_COST_LIMIT = 1.0, 4.0
UNFITTED = 1.0, 0.0  # The calibration that leaves values as they are.


@dataclass(frozen=True)
class Evidence:
    """Raw scores, higher where a stream fits a face.

    Attributes:
        values: (streams, faces, lags, frames), on the frames of the sound. The lags are odd in number and
            centred on 0; at a positive one the picture runs late.
        weights: From 0, where the vote abstains, to 1. Broadcasts against `values`.
    """

    values: Floats
    weights: Floats


class Scorer(Protocol):
    @property
    def needs_voices(self) -> bool:
        """Whether it compares with `Clip.voices`, and so runs second, once the others have found samples."""

    @property
    def calibration(self) -> tuple[float, float]:
        """(slope, threshold): slope x (value - threshold) is a frame's log-likelihood ratio."""

    def score(self, clip: Clip, streams: Floats) -> Evidence:
        """`streams` is (streams, samples), as long as the clip's mixture."""


@runtime_checkable
class VoiceJudge(Protocol):
    """A scorer that can also say whether two samples are of one voice."""

    @property
    def calibration(self) -> tuple[float, float]: ...

    def likeness(self, first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
        """The cosine between the voiceprint of each sample of `first` and each of `second`."""


@dataclass(frozen=True)
class Ballot:
    """A vote at each face's lag. `scores` and `weights` are (streams, faces, frames), and `lags` is (faces,)."""

    scores: NDArray[np.float64]
    weights: Floats
    lags: NDArray[np.int64]


@dataclass(frozen=True)
class Vote:
    """A scorer and its say. Without `calibrated`, its scores add up to their mean, as in SFA's equation 6.

    With a `scale`, its say in a clip where everyone talks is weight x tanh(margin / scale), as we read DAVE.
    """

    name: str
    scorer: Scorer
    weight: float = 1.0
    calibrated: bool = True
    scale: float | None = None

    def cast(self, clip: Clip, streams: Floats, activity: Floats) -> Ballot:
        """`activity` is (streams, frames), from 0 to 1: a stream says nothing about faces while it is silent."""
        return self.count(self.scorer.score(clip, streams), activity)

    def count(self, evidence: Evidence, activity: Floats) -> Ballot:
        if not np.isfinite(evidence.values).all():
            raise ModelError(f"the vote '{self.name}' gave scores that are not finite")
        weights = np.broadcast_to(evidence.weights, evidence.values.shape)
        if self.calibrated:
            slope, threshold = self.scorer.calibration
            weights = weights * activity[:, None, None]
            scores = slope * (evidence.values - threshold) * weights
        else:
            scores = evidence.values * weights / np.maximum(weights.sum(-1, keepdims=True), 1e-9)
        chosen, faces = best_lag_indices(scores), np.arange(scores.shape[1])
        return Ballot(
            self.weight * scores[:, faces, chosen].astype(np.float64),
            weights[:, faces, chosen],
            chosen - scores.shape[2] // 2,
        )


def best_lag_indices(scores: Floats) -> NDArray[np.int64]:
    """For each face, the lag at which it finds the best voice, a block at a time as its voice may change streams."""
    _, _, lags, frames = scores.shape
    starts = np.linspace(0, frames, max(frames // LAG_BLOCK_FRAMES, 1), endpoint=False, dtype=int)
    best_voice = np.add.reduceat(scores, starts, axis=-1).max(0)
    cost = np.minimum(LAG_COST_PER_FRAME * np.abs(np.arange(lags) - lags // 2), LAG_COST_LIMIT)
    # A block in which the face finds no voice counts for little, whatever the lag.
    return (np.logaddexp(best_voice, 0).sum(-1) - cost).argmax(-1)


def total(ballots: Sequence[Ballot]) -> NDArray[np.float64]:
    return np.sum([ballot.scores for ballot in ballots], axis=0)
