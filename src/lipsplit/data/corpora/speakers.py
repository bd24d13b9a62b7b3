"""A folder of speakers: `<root>/<speaker>/`, with that speaker's audio files anywhere below it."""

import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lipsplit.data.preparation import cache_lock, in_workers, report_faults
from lipsplit.data.records import Corpus, Mixture
from lipsplit.data.sound_files import AUDIO_SUFFIXES, DecodedSpeech, read_resampled
from lipsplit.errors import InputError, LipsplitError
from lipsplit.files import atomic_path
from lipsplit.progress import Progress, no_progress
from lipsplit.settings import UserPath

CACHE_VERSION = 1


def audio_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("[!.]*")) if path.suffix.lower() in AUDIO_SUFFIXES]


def speakers(root: UserPath) -> Corpus:
    """In LibriSpeech's top folder, the speakers of its training parts: a part is not a speaker."""
    root = root / "LibriSpeech" if (root / "LibriSpeech").is_dir() else root
    folders = sorted(root.glob("[!.]*/"))
    if any(re.fullmatch(r"(train|dev|test)-(clean|other)(-\d+)?", folder.name) for folder in folders):
        folders = sorted(root.glob("train-*/[!.]*/"))
    folders = [folder for folder in folders if folder.name != "__MACOSX"]
    if not (utterances := [Mixture.of_speech(path, folder.name) for folder in folders for path in audio_files(folder)]):
        raise InputError(
            f"{root.absolute() / 'SPEAKER'}: no folders of speakers with audio files here. Give each speaker a folder "
            "of audio files, as LibriSpeech's train-clean-100 does, or pass data.root=FOLDER."
        )
    return Corpus(utterances)


def decoded_speakers(
    speakers: Sequence[Sequence[Path]],
    cache_folder: Path,
    progress: Progress = no_progress,
    workers: int = 0,
    skip_bad: bool = False,
) -> list[DecodedSpeech]:
    """Decodes what the cache lacks. With `skip_bad`, a speaker with no readable file is there, and empty."""
    decoded, faults = [], []
    with cache_lock(cache_folder):
        for result in in_workers(partial(_decode, cache_folder), speakers, workers):
            if isinstance(result, LipsplitError):
                raise result
            decoded.append(result[0])
            faults += result[1]
            progress("Decoding the training speech", len(decoded), len(speakers))
    report_faults(faults, sum(map(len, speakers)), "audio files", skip_bad)
    return decoded


def _decode(cache_folder: Path, files: Sequence[Path]) -> tuple[DecodedSpeech, list[str]]:
    identity = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None for path in files
    ]
    name = f"v{CACHE_VERSION}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
    cached, faults = cache_folder / f"{name}.f16", []
    if cached.exists():
        return DecodedSpeech(cached), []
    # It gets the name that is looked for only if nothing is wrong, so that faults are reported every time.
    incomplete = cache_folder / f"{name}-incomplete.f16"
    with atomic_path(incomplete) as scratch, scratch.open("wb") as out:
        for path in files:
            try:
                out.write(read_resampled(path).astype(np.float16).tobytes())
            except InputError as error:
                faults.append(str(error))
    return DecodedSpeech(incomplete if faults else incomplete.replace(cached)), faults
