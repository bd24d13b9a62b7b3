"""Audio files of corpora and estimates, read with libsndfile alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from lipsplit.errors import InputError
from lipsplit.types import SAMPLE_RATE, Floats, Sound

AUDIO_SUFFIXES = {".flac", ".mp3", ".ogg", ".opus", ".wav"}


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
            return read_frames(file, self.path, max(stop - start, 0)).mean(1)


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
        return resampled(read_frames(file, path).mean(1), file.samplerate)


def resampled(wave: Floats, rate: int) -> Floats:
    if rate == SAMPLE_RATE:
        return wave

    from scipy.signal import resample_poly

    return resample_poly(wave, SAMPLE_RATE, rate)


@contextmanager
def opened(path: Path) -> Iterator[soundfile.SoundFile]:
    """An audio file that holds some samples. Whatever goes wrong in reading it is an error that names it."""
    try:
        with path.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            if not file.frames:
                raise InputError(f"{path}: holds no samples")
            yield file
    except FileNotFoundError as error:
        raise InputError(f"{path}: is missing") from error
    except (OSError, ValueError, MemoryError, soundfile.SoundFileError) as error:
        reason = getattr(error, "error_string", None) or getattr(error, "strerror", None) or str(error)
        raise InputError(f"{path}: cannot be read as audio ({reason.rstrip('.')})") from error


def read_frames(file: soundfile.SoundFile, path: Path, count: int = -1) -> Floats:
    """The next `count` frames, or all: (frames, channels), finite."""
    frames = file.read(count, dtype="float32", always_2d=True)
    if not np.isfinite(frames).all():
        raise InputError(f"{path}: has samples that are not finite")
    return frames
