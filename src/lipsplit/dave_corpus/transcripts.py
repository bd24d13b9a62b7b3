"""The words of each reference as it is rendered, so that a text spans just what the separator should give."""

import json
import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from lipsplit.checkpoints.foreign import WHISPER_FILES, file_sha256, locate
from lipsplit.data.preparation import cache_lock
from lipsplit.data.stored_corpus import ITEMS_PER_TRANSCRIPT_FILE, TRANSCRIBED_SUBSETS, TRANSCRIPTS_FOLDER, StoredCorpus
from lipsplit.errors import ConfigError
from lipsplit.files import read_text, write_json
from lipsplit.progress import Progress
from lipsplit.types import Floats

RECOGNISER_FILE = "recogniser.json"
ITEMS_PER_BATCH = 4
Transcribe = Callable[[Sequence[Floats]], list[str]]

log = logging.getLogger(__name__)


class Recogniser(NamedTuple):
    """`identity` is all that its texts depend on. It is loaded only if there is work for it."""

    identity: dict[str, Any]
    load: Callable[[], Transcribe]


def find_recogniser(settings: DictConfig, device: torch.device) -> Recogniser:
    language = None if settings.language is None else str(settings.language)
    if settings.name == "whisper":
        weights = locate(settings.model, "recogniser.model", *WHISPER_FILES)
    else:
        weights, vad = (locate(settings[key], f"recogniser.{key}", "model.pt", ["*"]) for key in ("model", "vad_model"))

    def load() -> Transcribe:
        if settings.name == "whisper":
            from lipsplit.metrics.whisper import Whisper

            return Whisper(weights.parent, str(device), language)
        from lipsplit.metrics.fun_asr import FunAsr

        return FunAsr(weights, vad, str(device), str(language))

    log.info("Transcripts are by %s, from %s", settings.name, settings.model)
    return Recogniser({"name": settings.name, "sha256": file_sha256(weights), "language": language}, cache(load))


def transcribe(corpus: StoredCorpus, recogniser: Recogniser, progress: Progress) -> None:
    """Writes the files that are missing. Processes that run at once, as on several GPUs, share them out."""
    _claim(corpus.folder / TRANSCRIPTS_FOLDER, recogniser.identity)
    parts = [
        (subset, start)
        for subset in TRANSCRIBED_SUBSETS
        for start in range(0, len(corpus.draws[subset]), ITEMS_PER_TRANSCRIPT_FILE)
    ]
    # First what nobody else has started. Then waiting for the rest, which also takes over from a process that died.
    for timeout in (0, -1):
        for done, (subset, start) in enumerate(parts):
            if (path := corpus.transcript_file(subset, start)).exists():
                continue
            try:
                with FileLock(path.with_name(f".{path.stem}.lock"), timeout):
                    if not path.exists():
                        write_json(path, _texts(corpus, subset, start, recogniser.load()))
            except Timeout:
                continue
            progress("Transcribing", done + 1, len(parts))


def _claim(folder: Path, identity: dict[str, Any]) -> None:
    with cache_lock(folder):
        if not any(path.name != RECOGNISER_FILE for path in folder.glob("*.json")):
            write_json(folder / RECOGNISER_FILE, identity)
        elif (before := json.loads(read_text(folder / RECOGNISER_FILE))) != identity:
            raise ConfigError(
                f"{folder}: holds texts by {before}, not {identity}; repeat that recogniser, or delete the folder"
            )


def _texts(corpus: StoredCorpus, subset: str, start: int, recognise: Transcribe) -> list[list[str]]:
    mixtures = corpus.mixtures([subset])
    numbers, texts = range(len(mixtures))[start : start + ITEMS_PER_TRANSCRIPT_FILE], []
    for first in range(0, len(numbers), ITEMS_PER_BATCH):
        items = [mixtures[number].sources for number in numbers[first : first + ITEMS_PER_BATCH]]
        heard = iter(recognise([source.sound[:] for sources in items for source in sources]))
        texts += [[next(heard) for _ in sources] for sources in items]
    return texts
