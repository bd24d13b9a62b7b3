"""A folder of speakers: `<root>/<speaker>/`, with that speaker's audio files anywhere below it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from lipsplit.errors import InputError
from lipsplit.files import atomic_path
from lipsplit.progress import Progress, no_progress
from lipsplit.types import SAMPLE_RATE, Floats

SUFFIXES = {".flac", ".mp3", ".ogg", ".opus", ".wav"}
CACHE_VERSION = 1


def list_speakers(root: Path, how_to_get: str) -> dict[str, list[Path]]:
    found = {
        folder.name: [path for path in sorted(folder.rglob("[!.]*")) if path.suffix.lower() in SUFFIXES]
        for folder in sorted(root.glob("[!.]*/"))
    }
    if not (speakers := {name: files for name, files in found.items() if files}):
        raise InputError(f"{root.absolute() / 'SPEAKER'}: no folders of speakers with audio files here. {how_to_get}")
    return speakers


@dataclass(frozen=True)
class DecodedSpeech:
    """All of one speaker's files end to end, as a `Sound` that is quick to read anywhere."""

    file: Path

    def __len__(self) -> int:
        return self.file.stat().st_size // np.dtype(np.float16).itemsize

    def __getitem__(self, span: slice) -> Floats:
        return np.array(np.memmap(self.file, np.float16, "r")[span], np.float32)


def decoded_speakers(
    speakers: Sequence[Sequence[Path]], cache_folder: Path, progress: Progress = no_progress
) -> list[DecodedSpeech]:
    """Decodes what the cache lacks."""
    decoded = []
    for done, files in enumerate(speakers):
        progress("Decoding the training speech", done, len(speakers))
        identity = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        cached = cache_folder / f"v{CACHE_VERSION}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.f16"
        if not cached.exists():
            with atomic_path(cached) as scratch, scratch.open("wb") as out:
                for path in files:
                    out.write(_read(path).astype(np.float16).tobytes())
        decoded.append(DecodedSpeech(cached))
    return decoded


def _read(path: Path) -> Floats:
    try:
        wave, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise InputError(f"{path}: cannot be read as audio ({error})") from error
    if rate != SAMPLE_RATE:
        raise InputError(f"{path}: is at {rate} Hz; convert the speech to {SAMPLE_RATE} Hz")
    if not len(wave) or not np.isfinite(wave).all():
        raise InputError(f"{path}: is empty, or has samples that are not finite")
    return wave.mean(1)
