"""Our reading of DAVE's "surrounding speaker context": the mixture where one face moves and the other is still."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.assignment import TALKING
from lipsplit.associate.mouth import MOVING, STILL, movement
from lipsplit.timeline import around, spans_of
from lipsplit.types import SAMPLES_PER_FRAME, STREAMS, Clip, FaceTrack, Floats

REACH_FRAMES = 4
SHORTEST_SOLO_FRAMES = 5


def with_solo_voices(clip: Clip, activity: Floats) -> Clip:
    """Gives a sample to each face that has none, if it ever talks alone. That takes seeing the other keep still."""
    if len(clip.faces) != STREAMS:
        return clip
    faces = [face.span(clip.start, clip.start + clip.frames) for face in clip.faces]
    moves = np.stack([movement(face, REACH_FRAMES) for face in faces])
    watched = around(np.stack([_live(face) for face in faces]), REACH_FRAMES).all((0, 2))
    return with_samples(clip, (moves > MOVING) & (moves[::-1] < STILL) & watched & (activity.max(0) >= TALKING))


def with_samples(clip: Clip, alone: NDArray[np.bool_]) -> Clip:
    """Gives each face that has no sample the mixture in its frames of `alone`, (faces, frames), if they are enough."""

    def sample(frames: NDArray[np.bool_]) -> Floats | None:
        spans = np.array(spans_of(frames, shortest=SHORTEST_SOLO_FRAMES)) * SAMPLES_PER_FRAME
        return np.concatenate([clip.mixture[start:stop] for start, stop in spans]) if len(spans) else None

    given = clip.voices or [None] * len(clip.faces)
    return replace(clip, voices=[sample(row) if own is None else own for own, row in zip(given, alone, strict=True)])


def _live(face: FaceTrack) -> NDArray[np.bool_]:
    """A frozen picture keeps still whoever talks."""
    return (face.quality > 0) & np.append(True, (face.landmarks[1:] != face.landmarks[:-1]).any((1, 2)))
