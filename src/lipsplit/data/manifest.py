"""A corpus of one's own, as a CSV file with a row for each mixture."""

import csv
import io
import logging
import re
from collections import Counter
from itertools import takewhile
from pathlib import Path, PurePosixPath

from lipsplit.data.mixtures import Mixture, Voice, read_text
from lipsplit.errors import InputError

SEPARATORS = ",;\t|"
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
    header, rows = _table(path)
    if repeated := [name for name, count in Counter(header).items() if name in COLUMNS and count > 1]:
        raise InputError(f"{path}: has the column {repeated[0]} twice")
    if unknown := [name for name in header if name and name not in COLUMNS]:
        log.warning("%s: these columns are not used: %s", path, ", ".join(unknown))

    mixtures: dict[str, Mixture] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: has more cells than the header; quote text that holds a separator")
        mixture = _mixture(dict(zip(header, cells, strict=False)), path, line)
        if mixtures.setdefault(mixture.key, mixture) is not mixture:
            raise InputError(f"{path}, line {line}: repeats the id {mixture.key}; give each row an id of its own")
    if not mixtures:
        raise InputError(f"{path}: has a header and no rows")
    return list(mixtures.values())


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first line to name the `mixture` column, and the numbered rows below it."""
    lines = io.StringIO(read_text(path))
    for above, line in enumerate(lines, 1):
        separator = max(SEPARATORS, key=line.count)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if "mixture" in (header := [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]):
                rows = [(above + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                return header, [(number, cells) for number, cells in rows if any(cells)]
        except csv.Error as error:
            raise InputError(f"{path}, line {above + reader.line_num}: is not CSV ({error})") from error
    raise InputError(f"{path}: has no header with a column called mixture")


def _mixture(row: dict[str, str], path: Path, line: int) -> Mixture:
    def file(cell: str) -> Path:
        return path.parent / Path(cell.replace("\\", "/")).expanduser()

    if not row.get("mixture"):
        raise InputError(f"{path}, line {line}: names no mixture")
    audio = file(row["mixture"])
    key = PurePosixPath(row.get("id") or audio.stem)
    if key.is_absolute() or ".." in key.parts or not key.parts:
        raise InputError(f"{path}, line {line}: the id {key} must name a folder inside the outputs")
    cells = [[row.get(column.format(source), "") for column in SOURCE_COLUMNS] for source in SOURCES]
    described = list(takewhile(any, cells))
    if any(map(any, cells[len(described) :])):
        raise InputError(f"{path}, line {line}: says nothing of {SOURCES[len(described)]}, but of a later source")
    voices = tuple(Voice(file(name) if name else None, speaker, text or None) for name, speaker, text in described)
    # A recording with no answers at all is taken to hold two voices, as in the challenge.
    return Mixture(str(key), str(key), audio, voices or (Voice(), Voice()), scene=row.get("scene", ""))
