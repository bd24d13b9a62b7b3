"""How far a mouth is open and when it moves, from the landmarks alone."""

import numpy as np
from numpy.typing import NDArray

from lipsplit.timeline import around
from lipsplit.types import FaceTrack

UPPER_LIP, LOWER_LIP = [50, 51, 52, 61, 62, 63], [58, 57, 56, 67, 66, 65]
FACE_WITHOUT_MOUTH = slice(0, 48)
# Deviations of the opening, in face radii. A tracker's own jitter stays under the first, and most speech is over the
# second.
STILL, MOVING = 0.008, 0.016

Series = NDArray[np.float64]


def opening(face: FaceTrack) -> Series:
    """(frames,), in face radii, and 0 where the face is unseen."""
    points = np.where(face.quality[:, None, None] > 0, face.landmarks, 0).astype(np.float64)
    radius = np.sqrt(points[:, FACE_WITHOUT_MOUTH].var(1).sum(-1))
    return np.linalg.norm(points[:, UPPER_LIP] - points[:, LOWER_LIP], axis=-1).mean(-1) / np.maximum(radius, 1e-9)


def movement(face: FaceTrack, reach: int) -> Series:
    """(frames,): the deviation of the opening over the frames up to `reach` away."""
    gap, seen = opening(face), face.quality > 0
    return np.sqrt(np.maximum(local_mean(gap**2, seen, reach) - local_mean(gap, seen, reach) ** 2, 0))


def change(values: Series) -> Series:
    """From the frame before each to the one after."""
    neighbours = around(values, 1)
    return neighbours[..., 2] - neighbours[..., 0]


def opening_change(face: FaceTrack) -> tuple[Series, NDArray[np.bool_]]:
    """(frames,), and where it is known: the face is seen in that frame and in both of its neighbours."""
    return change(opening(face)), around(face.quality, 1).min(-1) > 0


def local_mean(values: NDArray, valid: NDArray[np.bool_], reach: int) -> Series:
    return around(values * valid, reach).sum(-1) / np.maximum(around(valid, reach).sum(-1), 1)
