"""Writing sound to WAV files, a block at a time.

libsndfile is not used: it hides why a write failed, and stamps float files with the time, so equal sound would differ.
"""

import os
import struct
from pathlib import Path

import numpy as np

from lipsplit.files import writing_to
from lipsplit.types import SAMPLE_RATE, Sound

BLOCK_SAMPLES = 1 << 18
WAV_LIMIT_BYTES = 2**32 - 2**16
IEEE_FLOAT, SEE_DS64 = 3, 2**32 - 1


def write_wav(path: Path, sound: Sound, rate: int = SAMPLE_RATE) -> None:
    """As 32-bit floats, so that a quiet voice keeps its detail and a loud one is not clipped."""
    with writing_to(path), path.open("wb") as file:
        file.write(_header(len(sound), sound[0:1].size, rate))
        for start in range(0, len(sound), BLOCK_SAMPLES):
            block = np.ascontiguousarray(sound[start : start + BLOCK_SAMPLES], "<f4")
            if block.any():
                file.write(block.data)
            else:
                file.seek(block.nbytes, os.SEEK_CUR)  # Most file systems store no silence that is skipped.
        file.truncate()


def _header(samples: int, channels: int, rate: int) -> bytes:
    """RIFF, or RF64 for what does not fit its sizes."""
    size = 4 * channels * samples
    fmt = struct.pack("<4sIHHIIHH", b"fmt ", 16, IEEE_FLOAT, channels, rate, 4 * channels * rate, 4 * channels, 32)
    if size < WAV_LIMIT_BYTES:
        chunks = fmt + struct.pack("<4sII4sI", b"fact", 4, samples, b"data", size)
        return struct.pack("<4sI4s", b"RIFF", 4 + len(chunks) + size, b"WAVE") + chunks
    chunks = fmt + struct.pack("<4sI", b"data", SEE_DS64)
    ds64 = struct.pack("<4sIQQQI", b"ds64", 28, 40 + len(chunks) + size, size, samples, 0)
    return struct.pack("<4sI4s", b"RF64", SEE_DS64, b"WAVE") + ds64 + chunks
