"""One person's sound, put together from the streams as it is read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lipsplit.types import SAMPLES_PER_FRAME, Floats, Sound


@dataclass(frozen=True)
class OwnedSound:
    """The streams wherever `owners`, (2, frames), is `owner`. They fade in and out over a frame."""

    streams: Sound
    owners: NDArray[np.int64]
    owner: int

    def __len__(self) -> int:
        return len(self.streams)

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(len(self))
        first = max(start // SAMPLES_PER_FRAME - 1, 0)
        owned = self.owners[:, first : stop // SAMPLES_PER_FRAME + 2] == self.owner
        sound = np.zeros(max(stop - start, 0), np.float32)
        if start >= stop or not owned.any():
            return sound
        for stream, frames in zip(self.streams[start:stop].T, owned, strict=True):
            if frames.all():
                sound += stream
            elif frames.any():
                moments = (np.arange(start, stop) + 0.5) / SAMPLES_PER_FRAME - 0.5 - first
                sound += stream * np.interp(moments, np.arange(len(frames)), frames)
        return sound
