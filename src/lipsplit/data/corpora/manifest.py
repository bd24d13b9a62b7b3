"""A corpus of one's own, as a CSV file with a row for each mixture."""

import logging
from itertools import takewhile
from pathlib import Path, PurePosixPath

from lipsplit.data.corpora.table import file_in, read_table
from lipsplit.data.records import Mixture, Voice
from lipsplit.errors import InputError

SOURCES = ("s1", "s2", "s3", "s4")
SOURCE_COLUMNS = ("{}", "{}_speaker", "{}_text")
COLUMNS = ("id", "mixture", "scene", *(column.format(source) for source in SOURCES for column in SOURCE_COLUMNS))

log = logging.getLogger(__name__)


def read_manifest(root: str | Path) -> list[Mixture]:
    """`root` is the file, or a folder that holds `manifest.csv`. Paths in it are relative to its folder."""
    path = Path(root).expanduser()
    path = path / "manifest.csv" if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"{path.absolute()}: no manifest here. Pass data.root=FILE, a CSV file with the columns id, mixture, s1, s2"
        )
    rows = read_table(path, ["mixture"])
    if unknown := [name for name in rows[0][1] if name not in COLUMNS]:
        log.warning("%s: these columns are not used: %s", path, ", ".join(unknown))

    mixtures: dict[str, Mixture] = {}
    for line, row in rows:
        mixture = _mixture(row, path, line)
        if mixtures.setdefault(mixture.key, mixture) is not mixture:
            raise InputError(f"{path}, line {line}: repeats the id {mixture.key}; give each row an id of its own")
    return list(mixtures.values())


def _mixture(row: dict[str, str], path: Path, line: int) -> Mixture:
    if not row.get("mixture"):
        raise InputError(f"{path}, line {line}: names no mixture")
    audio = file_in(path, row["mixture"])
    key = PurePosixPath(row.get("id") or audio.stem)
    if key.is_absolute() or ".." in key.parts or not key.parts:
        raise InputError(f"{path}, line {line}: the id {key} must name a folder inside the outputs")
    cells = [[row.get(column.format(source), "") for column in SOURCE_COLUMNS] for source in SOURCES]
    described = list(takewhile(any, cells))
    if any(map(any, cells[len(described) :])):
        raise InputError(f"{path}, line {line}: says nothing of {SOURCES[len(described)]}, but of a later source")
    voices = tuple(
        Voice(file_in(path, name) if name else None, speaker, text or None) for name, speaker, text in described
    )
    # A recording with no answers at all is taken to hold two voices, as in the challenge.
    return Mixture(str(key), str(key), audio, voices or (Voice(), Voice()), scene=row.get("scene", ""))
