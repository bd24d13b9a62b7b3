"""The keypoints' vote: whether the lips open as a stream grows louder, and close as it fades. It has no weights."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.activity import frame_power
from lipsplit.associate.motion import (
    MOVING_DEVIATION,
    STILL_DEVIATION,
    Series,
    central_difference,
    local_mean,
    opening_change,
    opening_deviation,
)
from lipsplit.associate.votes.base import Evidence
from lipsplit.types import FRAME_RATE, Clip, Floats

CORRELATION_REACH, STILL_REACH = 2 * FRAME_RATE, FRAME_RATE // 2
LOUDNESS_EXPONENT = 0.25  # Of power, so that one loud vowel does not decide.


@dataclass(frozen=True)
class KeypointScorer:
    """A frame's value is its term of a correlation. Lips that are unseen or still abstain."""

    needs_voices: ClassVar[bool] = False

    def score(self, clip: Clip, streams: Floats) -> Evidence:
        swell = central_difference(frame_power(streams.T).astype(np.float64) ** LOUDNESS_EXPONENT)
        values = np.zeros((len(streams), len(clip.faces), 1, clip.frames), np.float32)
        weights = np.zeros(values.shape[1:], np.float32)
        for index, track in enumerate(clip.faces):
            face = track.span(clip.start, clip.start + clip.frames)
            lips, valid = opening_change(face)
            values[:, index, 0] = _standardised(lips, valid) * _standardised(swell, valid)
            moving = np.interp(opening_deviation(face, STILL_REACH), (STILL_DEVIATION, MOVING_DEVIATION), (0, 1))
            weights[index, 0] = valid * face.quality * moving
        return Evidence(values, weights)


def _standardised(changes: Series, valid: NDArray[np.bool_]) -> Series:
    return changes * valid / np.sqrt(local_mean(changes**2, valid, CORRELATION_REACH) + 1e-30)
