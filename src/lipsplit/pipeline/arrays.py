"""Sound that is given as a NumPy array or a tensor."""

import io
import os
from numbers import Real
from typing import Any

import numpy as np
import soundfile
import torch

from lipsplit.errors import ConfigError, InputError
from lipsplit.media.container import MAX_SECONDS, Source

type Samples = np.ndarray | torch.Tensor

MOST_CHANNELS = 8
LOWEST_RATE, HIGHEST_RATE = 4000, 768_000
WRITTEN_AT_ONCE = 1 << 20


def is_array(source: Any) -> bool:
    return isinstance(source, np.ndarray | torch.Tensor)


def is_file(source: Any) -> bool:
    is_binary = hasattr(source, "read") and hasattr(source, "seek") and not isinstance(source, io.TextIOBase)
    return is_binary or isinstance(source, str | os.PathLike)


def as_source(source: Any, sample_rate: Any, name: str) -> Source:
    """A path or an open file as it is, and an array as a file in memory, which is then read as any other."""
    if is_file(source):
        return source
    if not is_array(source):
        raise InputError(
            f"{name} must be a path, a binary file that can seek, a NumPy array or a tensor, "
            f"not {type(source).__name__}"
        )
    if sample_rate is None:
        raise ConfigError(f"{name} is an array, so it needs its sample_rate, such as sample_rate=44100")
    if not (isinstance(sample_rate, Real) and LOWEST_RATE <= float(sample_rate) <= HIGHEST_RATE) or sample_rate % 1:
        raise ConfigError(
            f"sample_rate must be a whole number from {LOWEST_RATE} to {HIGHEST_RATE}, not {sample_rate!r}"
        )
    samples, rate = _samples_by_channels(source, name), int(float(sample_rate))
    if len(samples) > MAX_SECONDS * rate:
        raise InputError(f"{name}: lasts over {MAX_SECONDS // 3600} hours at {rate} Hz; separate it in parts")
    scale = 1.0 if samples.dtype.kind == "f" else 1 / (np.iinfo(samples.dtype).max + 1)
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", rate, samples.shape[1], "FLOAT", format="RF64") as sound:
        for start in range(0, len(samples), WRITTEN_AT_ONCE):
            sound.write(samples[start : start + WRITTEN_AT_ONCE].astype(np.float32) * np.float32(scale))
    file.name = f"<{name}>"
    return file


def _samples_by_channels(array: Samples, name: str) -> np.ndarray:
    """Libraries differ in which axis comes first, so the shorter one is taken to be the channels."""
    if isinstance(array, torch.Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    if array.dtype.kind != "f" and array.dtype not in (np.int16, np.int32):
        raise InputError(f"{name}: has samples of {array.dtype}, and sound is floats, int16 or int32")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= min(array.shape) <= MOST_CHANNELS:
        raise InputError(
            f"{name}: has the shape {array.shape}, and sound is (samples,), (channels, samples) or "
            f"(samples, channels), with 1 to {MOST_CHANNELS} channels"
        )
    return array.T if len(array) < array.shape[1] else array
