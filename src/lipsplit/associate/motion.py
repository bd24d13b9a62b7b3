"""Mouth motion from landmarks alone. Lengths are in face radii."""

import numpy as np
from numpy.typing import NDArray

from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, FaceTrack, Floats, Person

UPPER_LIP, LOWER_LIP = [50, 51, 52, 61, 62, 63], [58, 57, 56, 67, 66, 65]
FACE_WITHOUT_MOUTH = slice(0, 48)
# In each pair, a tracker's own jitter stays under the first, and most speech is over the second.
STILL_DEVIATION, MOVING_DEVIATION = 0.008, 0.016
STILL_CHANGE, MOVING_CHANGE = 0.004, 0.009
STILLNESS_REACH_FRAMES = 12
NOSE_BRIDGE, NOSE_BASE = [27], [33]
CLARITY_REACH_FRAMES, MOTION_OVER_JITTER, LEAST_CLARITY = 2 * FRAME_RATE, (1.5, 3.5), 0.4

type Series = NDArray[np.float64]


def opening(face: FaceTrack) -> Series:
    """(frames,): how far the mouth is open, and 0 where the face is unseen."""
    return _length(face, UPPER_LIP, LOWER_LIP)


def opening_deviation(face: FaceTrack, reach: int) -> Series:
    """(frames,): the standard deviation of the opening over the frames up to `reach` away."""
    gap, seen = opening(face), face.quality > 0
    return np.sqrt(np.maximum(local_mean(gap**2, seen, reach) - local_mean(gap, seen, reach) ** 2, 0))


def opening_change(face: FaceTrack) -> tuple[Series, NDArray[np.bool_]]:
    """(frames,): the opening's central difference, and where it is known, which takes three frames in view."""
    return central_difference(opening(face)), around(face.quality, 1).min(-1) > 0


def stillness(face: FaceTrack) -> Floats:
    """(frames,): 1 where the lips keep still for about a second, and 0 where they move or are not seen.

    A still mouth is not talking, but a matcher that has learnt from talkers alone only abstains on it.
    """
    changes, known = opening_change(face)
    motion = local_mean(np.abs(changes), known, STILLNESS_REACH_FRAMES)
    return (np.interp(motion, (STILL_CHANGE, MOVING_CHANGE), (1, 0)) * known).astype(np.float32)


def clarity(face: FaceTrack) -> Series:
    """(frames,), from 0 to 1: how far the mouth's motion stands out from the tracker's jitter on the nose.

    It is low in profile, and on small or blurred faces.
    """
    (mouth, known), nose = opening_change(face), central_difference(_length(face, NOSE_BRIDGE, NOSE_BASE))
    power, jitter = (local_mean(changes**2, known, CLARITY_REACH_FRAMES) + 1e-12 for changes in (mouth, nose))
    return np.interp(np.sqrt(power / jitter), MOTION_OVER_JITTER, (LEAST_CLARITY, 1))


def lips_move(person: Person) -> bool:
    """Whether they move as in speech for a second or more."""
    moving = ((stillness(track) == 0) & opening_change(track)[1] for track in person.tracks)
    return sum(int(frames.sum()) for frames in moving) >= FRAME_RATE


def repeated_frames(face: FaceTrack) -> NDArray[np.bool_]:
    """(frames,): where the landmarks equal those of the frame before."""
    return np.append(False, (face.landmarks[1:] == face.landmarks[:-1]).all((1, 2)))


def central_difference(values: Series) -> Series:
    neighbours = around(values, 1)
    return neighbours[..., 2] - neighbours[..., 0]


def local_mean(values: NDArray, valid: NDArray[np.bool_], reach: int) -> Series:
    return around(values * valid, reach).sum(-1) / np.maximum(around(valid, reach).sum(-1), 1)


def _length(face: FaceTrack, first: list[int], second: list[int]) -> Series:
    points = np.where(face.quality[:, None, None] > 0, face.landmarks, 0).astype(np.float64)
    radius = np.sqrt(points[:, FACE_WITHOUT_MOUTH].var(1).sum(-1))
    return np.linalg.norm(points[:, first] - points[:, second], axis=-1).mean(-1) / np.maximum(radius, 1e-9)
