"""A mouth that does not move is not talking. A matcher, having learnt from talkers alone, only abstains on it."""

import numpy as np

from lipsplit.associate.mouth import local_mean, opening_change
from lipsplit.types import FaceTrack, Floats

REACH_FRAMES = 12
# By how much the mouth's opening changes in two frames, in face radii. Nearly all speech is over the second.
STILL, MOVING = 0.004, 0.009


def stillness(face: FaceTrack) -> Floats:
    """(frames,): 1 where the lips keep still for about a second, and 0 where they move or are not seen."""
    changes, known = opening_change(face)
    motion = local_mean(np.abs(changes), known, REACH_FRAMES)
    return (np.interp(motion, (STILL, MOVING), (1, 0)) * known).astype(np.float32)
