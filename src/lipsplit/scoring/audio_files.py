"""Looking at many audio files once: what each holds, and what is wrong with it."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import gcd
from pathlib import Path

import numpy as np
import soundfile

from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.types import SAMPLE_RATE, Floats

SILENT_PEAK = 1e-4  # -80 dB, or three steps of 16-bit audio.
FILES_AT_ONCE = 256
FAULTS = ("missing", "corrupt", "silent")


@dataclass(frozen=True)
class AudioFile:
    """`status` is ok, silent, missing or corrupt. For the last two, `fault` says why and the rest means nothing.

    `digest` is of the samples and not of the file, since a float WAV holds the time at which it was written.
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
        """Mono at 16 kHz."""
        now, frames = _decode(self.path)
        if now.digest != self.digest:
            raise InputError(f"{self.path}: changed while it was being scored")
        wave = frames.mean(axis=1)
        if self.rate != SAMPLE_RATE:
            from scipy.signal import resample_poly

            common = gcd(SAMPLE_RATE, self.rate)
            wave = resample_poly(wave, SAMPLE_RATE // common, self.rate // common).astype(np.float32)
        return wave


def inspect(paths: Iterable[Path], progress: Progress) -> dict[Path, AudioFile]:
    distinct, found = list(dict.fromkeys(paths)), {}
    with ThreadPoolExecutor(4) as threads:
        for start in range(0, len(distinct), FILES_AT_ONCE):
            for file in threads.map(lambda path: _decode(path)[0], distinct[start : start + FILES_AT_ONCE]):
                found[file.path] = file
            progress("Reading", len(found), len(distinct))
    return found


def _decode(path: Path) -> tuple[AudioFile, Floats]:
    nothing = np.zeros((0, 1), np.float32)
    try:
        with path.open("rb") as opened, soundfile.SoundFile(opened.fileno(), closefd=False) as file:
            frames = file.read(dtype="float32", always_2d=True)
            rate, encoding = file.samplerate, (file.format, file.subtype)
    except FileNotFoundError:
        return AudioFile(path, "missing", "is missing"), nothing
    except (OSError, ValueError, MemoryError, soundfile.SoundFileError) as error:
        reason = getattr(error, "error_string", None) or getattr(error, "strerror", None) or str(error)
        return AudioFile(path, "corrupt", f"cannot be read as audio ({reason.rstrip('.')})"), nothing
    if not len(frames):
        return AudioFile(path, "corrupt", "holds no samples"), nothing
    if not np.isfinite(peak := np.abs(frames).max()):
        return AudioFile(path, "corrupt", "has samples that are not finite"), nothing
    digest = hashlib.sha256(f"{rate} {frames.shape}".encode())
    digest.update(frames.data)
    status = "silent" if peak < SILENT_PEAK else "ok"
    return AudioFile(path, status, "", digest.hexdigest(), len(frames), rate, frames.shape[1], encoding), frames
