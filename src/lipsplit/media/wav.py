"""Writing sound to WAV files, a block at a time."""

from pathlib import Path

import soundfile

from lipsplit.errors import OutputError
from lipsplit.types import SAMPLE_RATE, Sound

BLOCK_SAMPLES = 1 << 20
WAV_LIMIT_BYTES = 2**32 - 2**16


def write_wav(path: Path, sound: Sound, rate: int = SAMPLE_RATE) -> None:
    """As 32-bit floats, so that a quiet voice keeps its detail and a loud one is not clipped."""
    channels = sound[0:1].size
    container = "WAV" if 4 * channels * len(sound) < WAV_LIMIT_BYTES else "RF64"
    try:
        with soundfile.SoundFile(path, "w", rate, channels, "FLOAT", format=container) as file:
            for start in range(0, len(sound), BLOCK_SAMPLES):
                file.write(sound[start : start + BLOCK_SAMPLES])
    except soundfile.SoundFileError as error:
        raise OutputError(f"{path}: cannot be written ({error})") from error
