"""The words of each reference as it is rendered, so that a text spans just what the separator should give."""

import json
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lipsplit.data.preparation import cache_lock
from lipsplit.data.stored_corpus import ITEMS_PER_TRANSCRIPT_FILE, TRANSCRIBED_SUBSETS, TRANSCRIPTS_FOLDER, StoredCorpus
from lipsplit.errors import ConfigError
from lipsplit.files import read_text, write_json
from lipsplit.metrics.recogniser import Recogniser, Transcribe
from lipsplit.progress import Progress
from lipsplit.types import STREAMS

RECOGNISER_FILE = "recogniser.json"
ITEMS_PER_BATCH = 4


def transcribe(corpus: StoredCorpus, recogniser: Recogniser, device: str, progress: Progress) -> None:
    """Writes the files that are missing. Processes that run at once, as on several GPUs, share them out."""
    _claim(corpus.folder / TRANSCRIPTS_FOLDER, recogniser.identity)
    loaded = cache(partial(recogniser.load, device))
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
                        write_json(path, _texts(corpus, subset, start, loaded()))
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
    mixtures, texts = corpus.mixtures([subset]), []
    for numbers in batched(
        range(len(mixtures))[start : start + ITEMS_PER_TRANSCRIPT_FILE], ITEMS_PER_BATCH, strict=False
    ):
        heard = recognise([source.sound[:] for number in numbers for source in mixtures[number].sources])
        texts += map(list, batched(heard, STREAMS, strict=True))
    return texts
