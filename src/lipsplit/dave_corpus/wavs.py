"""A subset as 16-bit WAV files with a manifest, for other tools, and for `data=manifest`."""

import io
import json
from functools import partial
from pathlib import Path

import soundfile

from lipsplit.data.preparation import in_workers
from lipsplit.data.stored_corpus import RenderedMixtures
from lipsplit.errors import LipsplitError
from lipsplit.files import atomic_path
from lipsplit.progress import Progress
from lipsplit.types import SAMPLE_RATE

WAVS_FOLDER = "wavs"


def write_wavs(mixtures: RenderedMixtures, workers: int, progress: Progress) -> Path:
    """Of one subset. Files that are there are left alone. Gives the manifest."""
    (subset,) = mixtures.subsets
    manifest = mixtures.corpus.folder / WAVS_FOLDER / f"{subset}.jsonl"
    rows = in_workers(partial(_write, mixtures, manifest.parent), range(len(mixtures)), workers)
    with atomic_path(manifest) as scratch, scratch.open("w", encoding="utf-8") as file:
        for done, row in enumerate(rows, 1):
            if isinstance(row, LipsplitError):
                raise row
            print(json.dumps(row, ensure_ascii=False), file=file)
            progress(f"Writing {subset}", done, len(mixtures))
    return manifest


def _write(mixtures: RenderedMixtures, folder: Path, index: int) -> dict[str, str]:
    mixture = mixtures[index]
    row, waves = {"id": mixture.name}, {"mixture": mixture.sound}
    for number, source in enumerate(mixture.sources, 1):
        waves[f"s{number}"] = source.sound
        row |= {f"s{number}_speaker": source.speaker, f"s{number}_text": source.text or ""}
    for column, wave in waves.items():
        row[column] = f"{mixture.name}/{column}.wav"
        if not (folder / row[column]).exists():
            soundfile.write(content := io.BytesIO(), wave, SAMPLE_RATE, "PCM_16", format="WAV")
            with atomic_path(folder / row[column]) as scratch:
                scratch.write_bytes(content.getvalue())
    return row
