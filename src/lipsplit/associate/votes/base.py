"""The interface of a vote: a scorer gives raw evidence, and a calibration turns it into log-likelihood ratios."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from lipsplit.types import Clip, Floats


@dataclass(frozen=True)
class Evidence:
    """Raw scores, higher where a stream fits a face.

    Attributes:
        values: (streams, faces, lags, frames), on the frames of the sound. The lags are odd in number and
            centred on 0; at a positive one the picture runs late.
        weights: From 0, where the scorer abstains, to 1. Broadcasts against `values`.
    """

    values: Floats
    weights: Floats


class Calibration(NamedTuple):
    """A frame's log-likelihood ratio is slope x (value - threshold)."""

    slope: float
    threshold: float


UNCALIBRATED = Calibration(slope=1.0, threshold=0.0)


class Scorer(Protocol):
    """Scores every stream against every face. One that was calibrated in training also has a `calibration`."""

    @property
    def needs_voices(self) -> bool:
        """Whether it compares with `Clip.voices`, and so runs after the other votes have found samples."""

    def score(self, clip: Clip, streams: Floats) -> Evidence:
        """`streams` is (streams, samples), as long as the clip's mixture."""


@runtime_checkable
class EmbedsSpeakers(Protocol):
    """A scorer that also gives speaker embeddings, by which people are joined and enrolments recognised."""

    def embed_speakers(self, samples: Sequence[Floats]) -> Floats:
        """(samples, width), each of unit length."""
