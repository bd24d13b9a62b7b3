"""Looking at many audio files once: what each holds, and what is wrong with it."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipsplit.data.sound_files import opened, read_frames, resampled
from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.types import SAMPLE_RATE, Floats

SILENT_PEAK = 1e-4  # -80 dB, or three steps of 16-bit audio.
FAULTS = ("missing", "corrupt", "silent")


@dataclass(frozen=True)
class AudioFile:
    """What an audio file holds, or what is wrong with it.

    Attributes:
        status: ok, silent, missing or corrupt. For the last two, `fault` says why and the rest means nothing.
        digest: Of the samples and not of the file, since a float WAV holds the time at which it was written.
    """

    path: Path
    status: str
    fault: str = ""
    digest: str = ""
    frames: int = 0
    rate: int = SAMPLE_RATE
    channels: int = 1
    encoding: tuple[str, str] = ("", "")

    @property
    def samples(self) -> int:
        """The length of what `read` returns."""
        return -(-self.frames * SAMPLE_RATE // self.rate)

    def read(self) -> Floats:
        """The sound, mono at 16 kHz."""
        now, frames = _decode(self.path)
        if now.digest != self.digest:
            raise InputError(f"{self.path}: changed while it was being scored")
        return resampled(frames.mean(1), self.rate)


def inspect_files(paths: Iterable[Path], progress: Progress) -> dict[Path, AudioFile]:
    distinct, found = dict.fromkeys(paths), {}
    with ThreadPoolExecutor(4) as threads:
        for file in threads.map(lambda path: _decode(path)[0], distinct, buffersize=64):
            found[file.path] = file
            progress("Reading", len(found), len(distinct))
    return found


def _decode(path: Path) -> tuple[AudioFile, Floats]:
    """The file's description, and its samples as (frames, channels)."""
    try:
        with opened(path) as file:
            frames, rate, encoding = read_frames(file, path), file.samplerate, (file.format, file.subtype)
    except InputError as error:
        status = "corrupt" if path.exists() else "missing"
        return AudioFile(path, status, str(error).removeprefix(f"{path}: ")), np.zeros((0, 1), np.float32)
    digest = hashlib.sha256(f"{rate} {frames.shape}".encode())
    digest.update(frames.data)
    status = "silent" if np.abs(frames).max(initial=0) < SILENT_PEAK else "ok"
    return AudioFile(path, status, "", digest.hexdigest(), len(frames), rate, frames.shape[1], encoding), frames
