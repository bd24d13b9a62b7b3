"""Finding another separator's streams for each mixture of a corpus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lipsplit.data.records import Mixture
from lipsplit.data.sound_files import AUDIO_SUFFIXES, read_resampled
from lipsplit.errors import InputError, OutputError
from lipsplit.types import SAMPLE_RATE, STREAMS, Floats, padded_span

LENGTH_TOLERANCE = SAMPLE_RATE // 10  # Separators drop or pad part of a window.
NOT_STREAMS = ("mix", "mixture")


def stream_files(folder: Path, mixture: Mixture) -> list[Path]:
    """The audio files in `<folder>/<clip>/`, or else `<folder>/s1/<clip>.wav` and `<folder>/s2/<clip>.wav`."""
    files = sorted((folder / mixture.name).glob("[!.]*"))
    own = [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES and path.stem.lower() not in NOT_STREAMS]
    return own or [path for n in range(1, STREAMS + 1) if (path := folder / f"s{n}/{mixture.name}.wav").is_file()]


def check_streams_folder(folder: Path, mixtures: Sequence[Mixture], out: Path) -> None:
    if folder.resolve() == out.resolve():
        raise OutputError(f"{out}: holds the given streams, which would be overwritten; choose another out=")
    if not any(stream_files(folder, mixture) for mixture in mixtures):
        raise InputError(f"{folder}: holds no streams, such as two audio files in {folder / mixtures[0].name}")


def read_streams(folder: Path, mixture: Mixture, samples: int) -> Floats:
    """(2, samples) at 16 kHz."""
    if len(paths := stream_files(folder, mixture)) != STREAMS:
        raise InputError(f"{folder / mixture.name}: needs {STREAMS} audio files as streams, and has {len(paths)}")
    waves = [read_resampled(path) for path in paths]
    for path, wave in zip(paths, waves, strict=True):
        if abs(len(wave) - samples) > LENGTH_TOLERANCE:
            raise InputError(
                f"{path}: lasts {len(wave) / SAMPLE_RATE:.2f} s, and its mixture {samples / SAMPLE_RATE:.2f} s"
            )
    return np.stack([padded_span(wave, 0, samples) for wave in waves])
