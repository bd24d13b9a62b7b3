"""Sounds that are put together from others as they are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from lipsplit.errors import InputError
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Floats, Sound


@dataclass(frozen=True, eq=False)
class MaskedSum:
    """The sum of the streams, each times its row of `mask`, (streams, frames). A change fades over one frame."""

    streams: Sequence[Sound]
    mask: NDArray
    rate: int = SAMPLE_RATE

    def __len__(self) -> int:
        return len(self.streams[0])

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(len(self))
        per_frame = self.rate / FRAME_RATE
        first = min(max(int(start / per_frame) - 1, 0), self.mask.shape[1] - 1)
        mask = self.mask[:, first : int(stop / per_frame) + 2]
        sound = np.zeros((max(stop - start, 0), *self.streams[0][0:0].shape[1:]), np.float32)
        for stream, weights in zip(self.streams, mask, strict=True):
            if start >= stop or not weights.any():
                continue
            block = stream[start:stop]
            if (weights != 1).any():
                centres = (first + 0.5 + np.arange(len(weights))) * per_frame - 0.5
                block = (block.T * np.interp(np.arange(start, stop), centres, weights).astype(np.float32)).T
            sound += block
        return sound


@dataclass(frozen=True)
class Remainder:
    """What is left of `whole` without `part`."""

    whole: Sound
    part: Sound

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, span: slice) -> Floats:
        part = self.part[span]
        return self.whole[span].reshape(part.shape) - part


@dataclass(frozen=True)
class Column:
    """One stream of a (samples, streams) sound."""

    sound: Sound
    index: int

    def __len__(self) -> int:
        return len(self.sound)

    def __getitem__(self, span: slice) -> Floats:
        return self.sound[span][:, self.index]


class WavSound:
    """A WAV file that lipsplit wrote: (samples,) if it is mono, and else (samples, channels)."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                self.path, self._samples = path, soundfile.info(file).frames
        except (OSError, soundfile.SoundFileError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise InputError(f"{path}: is needed for corrections, and cannot be read ({cause})") from error

    def __len__(self) -> int:
        return self._samples

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(self._samples)
        with self.path.open("rb", buffering=0) as file:
            return soundfile.read(file.fileno(), start=start, stop=stop, dtype="float32", closefd=False)[0]
