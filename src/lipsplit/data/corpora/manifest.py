"""A corpus of one's own: a CSV or JSONL file with a row for each mixture, or for each recording of one speaker."""

import logging
from collections import defaultdict
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Literal

from lipsplit.data.corpora.table import file_in, read_table
from lipsplit.data.records import Corpus, Mixture, Source
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import InputError
from lipsplit.settings import UserPath

SOURCES = ("s1", "s2", "s3", "s4")
SOURCE_COLUMNS = ("{}", "{}_speaker", "{}_text", "{}_video")
MIXTURE_COLUMNS = {"id", "mixture", "scene", "split"} | {c.format(source) for source in SOURCES for c in SOURCE_COLUMNS}
AUDIO_COLUMNS = ("audio", "path", "file", "wav", "audio_path", "audio_filepath", "file_name", "filename")
SPEAKER_COLUMNS = ("speaker", "speaker_id", "spk", "spk_id")
SPLITS = {"train": "train", "training": "train", "test": "test"} | dict.fromkeys(
    ("dev", "val", "valid", "validation"), "validation"
)

log = logging.getLogger(__name__)


def manifest(root: UserPath, split: Literal["train", "dev", "test"] | None = None) -> Corpus:
    """`root` is the file, or its folder. Paths are relative to that folder. `split` keeps only those rows."""
    path = next(filter(Path.is_file, [root, root / "manifest.csv", root / "manifest.jsonl"]), None)
    if path is None:
        raise InputError(
            f"{root.absolute()}: no manifest here. Pass data.root=FILE, a CSV or JSONL file with the columns "
            "mixture, s1 and s2, or audio and speaker"
        )
    rows = read_table(path, ["mixture", *AUDIO_COLUMNS])
    header = list(rows[0][1])
    of_mixtures = "mixture" in header
    if of_mixtures and (unknown := [name for name in header if name not in MIXTURE_COLUMNS]):
        log.warning("%s: these columns are not used: %s", path, ", ".join(unknown))

    seen: dict[str, tuple[str, Mixture]] = {}
    splits: dict[str, list[Mixture]] = defaultdict(list)
    for line, row in rows:
        where = f"{path}, line {line}"
        mixture = (_mixture if of_mixtures else _utterance)(row, path, where)
        if (use := SPLITS.get(row.get("split", "train").lower())) is None:
            raise InputError(f"{where}: the split must be train, dev or test, not '{row['split']}'")
        if mixture.name not in seen:
            seen[mixture.name] = use, mixture
            splits[use].append(mixture)
        elif of_mixtures:
            raise InputError(f"{where}: repeats the id {mixture.name}; give each row an id of its own")
        elif seen[mixture.name] != (use, mixture):
            raise InputError(f"{where}: lists {mixture.path.name} again, with another speaker or split")
    if split is not None:
        use = SPLITS[split]
        if "split" not in header or not splits[use]:
            raise InputError(f"{path}: has no rows whose split is {split}, though data.split asks for them")
        splits = defaultdict(list, {use: splits[use]})
    return Corpus(splits["train"], splits["validation"], splits["test"])


def _mixture(row: dict[str, str], path: Path, where: str) -> Mixture:
    if not row["mixture"]:
        raise InputError(f"{where}: names no mixture")
    audio = file_in(path, row["mixture"])
    name = PurePosixPath(row.get("id") or audio.stem)
    if name.is_absolute() or ".." in name.parts or not name.parts:
        raise InputError(f"{where}: the id {name} must name a folder inside the outputs")
    cells = [[row.get(column.format(source), "") for column in SOURCE_COLUMNS] for source in SOURCES]
    described = list(takewhile(any, cells))
    if any(map(any, cells[len(described) :])):
        raise InputError(f"{where}: says nothing of {SOURCES[len(described)]}, but of a later source")
    sources = tuple(
        Source(
            SoundFile(file_in(path, reference)) if reference else None,
            speaker,
            text or None,
            file_in(path, video) if video else None,
        )
        for reference, speaker, text, video in described
    )
    # A recording with no answers at all is taken to hold two voices, as in the challenge.
    return Mixture(str(name), SoundFile(audio), sources or (Source(), Source()), scene=row.get("scene", ""))


def _utterance(row: dict[str, str], path: Path, where: str) -> Mixture:
    def cell(names: tuple[str, ...]) -> str:
        if len(found := [name for name in row if name in names]) != 1:
            has = f"both {' and '.join(found)}" if found else f"only {', '.join(row)}"
            raise InputError(f"{path}: needs one column called {names[0]}, and has {has}")
        if not row[found[0]]:
            raise InputError(f"{where}: has nothing under {found[0]}")
        return row[found[0]]

    return Mixture.of_speech(file_in(path, cell(AUDIO_COLUMNS)), cell(SPEAKER_COLUMNS))
