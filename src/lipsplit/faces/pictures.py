"""The pictures in which a face is seen."""

from collections.abc import Iterator

import numpy as np

from lipsplit.errors import InputError
from lipsplit.types import FaceTrack, Image


def pictures_of(face: FaceTrack) -> Iterator[tuple[int, Image]]:
    """Each whole picture with its place in the track. Frames before or after the video have none."""
    seen = np.flatnonzero(face.quality > 0)
    if not len(seen):
        return
    if face.source is None:
        raise InputError("a model of this pipeline reads pixels, so each FaceTrack needs a source of frames")
    first, stop = max(int(seen[0]), -face.start), int(seen[-1]) + 1
    for index, image in zip(range(first, stop), face.source.frames(face.start + first), strict=False):
        if face.quality[index] > 0:
            yield index, image
