"""The words of each reference as it is rendered, so that a text spans just what the separator should give."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch.utils.data import get_worker_info

from lipsplit.data.preparation import cache_lock, in_workers
from lipsplit.data.stored_corpus import ITEMS_PER_TRANSCRIPT_FILE, TRANSCRIBED_SUBSETS, TRANSCRIPTS_FOLDER, StoredCorpus
from lipsplit.errors import ConfigError
from lipsplit.files import read_text, write_json
from lipsplit.metrics.recogniser import Recogniser, Transcribe
from lipsplit.progress import Progress
from lipsplit.types import STREAMS

RECOGNISER_FILE = "recogniser.json"


@dataclass
class _FileWriter:
    """Transcribes one file's items. Each worker process has a copy, which loads the recogniser on its own device."""

    corpus: StoredCorpus
    recogniser: Recogniser
    devices: Sequence[str]
    batch_size: int

    @cached_property
    def _recognise(self) -> Transcribe:
        worker = get_worker_info()
        return self.recogniser.load(self.devices[worker.id if worker else 0], batched=True)

    def __call__(self, part: tuple[str, int, bool]) -> None:
        subset, start, wait = part
        path, mixtures = self.corpus.transcript_file(subset, start), self.corpus.mixtures([subset])
        with suppress(Timeout), FileLock(path.with_name(f".{path.stem}.lock"), -1 if wait else 0):
            if path.exists():
                return
            numbers = range(len(mixtures))[start : start + ITEMS_PER_TRANSCRIPT_FILE]
            waves = (source.sound[:] for number in numbers for source in mixtures[number].sources)
            texts = [text for batch in batched(waves, self.batch_size, strict=False) for text in self._recognise(batch)]
            write_json(path, list(batched(texts, STREAMS, strict=True)))


def transcribe(
    corpus: StoredCorpus, recogniser: Recogniser, devices: Sequence[str], batch_size: int, progress: Progress
) -> None:
    """Writes the files that are missing, with a process for each device. Commands that run at once share them too."""
    _claim(corpus.folder / TRANSCRIPTS_FOLDER, recogniser.identity)
    missing = [
        (subset, start)
        for subset in TRANSCRIBED_SUBSETS
        for start in range(0, len(corpus.draws[subset]), ITEMS_PER_TRANSCRIPT_FILE)
        if not corpus.transcript_file(subset, start).exists()
    ]
    # First what nobody else has started. Then waiting for the rest, which also takes over from a process that died.
    parts = [(subset, start, wait) for wait in (False, True) for subset, start in missing]
    writer = _FileWriter(corpus, recogniser, devices, batch_size)
    for done, error in enumerate(in_workers(writer, parts, len(devices) if len(devices) > 1 else 0), 1):
        if error:
            raise error
        progress("Transcribing", min(done, len(missing)), len(missing))


def _claim(folder: Path, identity: dict[str, Any]) -> None:
    with cache_lock(folder):
        if not any(path.name != RECOGNISER_FILE for path in folder.glob("*.json")):
            write_json(folder / RECOGNISER_FILE, identity)
        elif (before := json.loads(read_text(folder / RECOGNISER_FILE))) != identity:
            raise ConfigError(
                f"{folder}: holds texts by {before}, not {identity}; repeat that recogniser, or delete the folder"
            )
