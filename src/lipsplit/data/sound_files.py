"""Audio files for training, read with libsndfile alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from lipsplit.errors import InputError
from lipsplit.types import SAMPLE_RATE, Floats, Sound


@dataclass(frozen=True)
class SoundFile:
    """A 16 kHz file as a `Sound`, with its channels averaged. Nothing is opened until it is measured or read."""

    path: Path
    samples: int | None = None

    @classmethod
    def open(cls, path: Path) -> SoundFile:
        """Checks the file's header now, and keeps its length."""
        with opened(path) as file:
            if file.samplerate != SAMPLE_RATE:
                raise InputError(f"{path}: is at {file.samplerate} Hz, and mixtures must be at {SAMPLE_RATE} Hz")
            return cls(path, file.frames)

    def __len__(self) -> int:
        return len(self.open(self.path)) if self.samples is None else self.samples

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(len(self))
        with opened(self.path) as file:
            file.seek(start)
            return _mono(file, self.path, max(stop - start, 0))


@dataclass(frozen=True)
class Excerpt:
    """Part of a `Sound`."""

    sound: Sound
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(len(self))
        return self.sound[self.start + start : self.start + stop]


@dataclass(frozen=True)
class DecodedSpeech:
    """All of one speaker's files end to end, as a `Sound` that is quick to read anywhere."""

    file: Path

    def __len__(self) -> int:
        return self.file.stat().st_size // np.dtype(np.float16).itemsize

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(len(self))
        offset = start * np.dtype(np.float16).itemsize
        return np.fromfile(self.file, np.float16, max(stop - start, 0), offset=offset).astype(np.float32)


def read_resampled(path: Path) -> Floats:
    """A whole file of any rate, mono at 16 kHz."""
    with opened(path) as file:
        return resampled(_mono(file, path), file.samplerate)


def resampled(wave: Floats, rate: int) -> Floats:
    if rate == SAMPLE_RATE:
        return wave

    from scipy.signal import resample_poly

    return resample_poly(wave, SAMPLE_RATE, rate)


@contextmanager
def opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not path.is_file():
        raise InputError(f"{path}: is missing")
    try:
        with soundfile.SoundFile(path) as file:
            if not file.frames:
                raise InputError(f"{path}: holds no samples")
            yield file
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.error_string.rstrip('.')})") from error


def _mono(file: soundfile.SoundFile, path: Path, samples: int = -1) -> Floats:
    wave = file.read(samples, dtype="float32", always_2d=True).mean(1)
    if not np.isfinite(wave).all():
        raise InputError(f"{path}: has samples that are not finite")
    return wave
