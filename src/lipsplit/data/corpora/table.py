"""CSV files as people save them: any usual separator, a BOM, title rows, empty rows, a header in any case.

JSON Lines are read as the same kind of table.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from lipsplit.errors import InputError
from lipsplit.files import read_text

SEPARATORS = ",;\t|"
JSON_LINES = (".jsonl", ".ndjson")
Numbered = list[tuple[int, list[str]]]


def read_table(path: Path, key_columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """At least one row, each with its line number and a cell for every named column.

    The header is the first line that names one of `key_columns`. Names come back in lower case with underscores.
    """
    header, rows = (_read_json_lines if path.suffix.lower() in JSON_LINES else _read_csv)(path, key_columns)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path}: has the column {repeated[0]} twice")
    if not rows:
        raise InputError(f"{path}: has a header and no rows")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: has more cells than the header; quote text that holds a separator")
    return [
        (line, {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}) for line, cells in rows
    ]


def file_in(table: Path, cell: str) -> Path:
    """The file that a cell names, relative to the table and with either kind of slash."""
    return table.parent / Path(cell.replace("\\", "/")).expanduser()


def _column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _read_json_lines(path: Path, key_columns: Sequence[str]) -> tuple[list[str], Numbered]:
    objects = {}
    for number, line in enumerate(io.StringIO(read_text(path)), 1):
        try:
            # Numbers stay as they were written: an id of 1.10 is not 1.1.
            entry = json.loads(line.strip() or "{}", parse_int=str, parse_float=str)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: is not JSON ({error})") from error
        if not isinstance(entry, dict):
            raise InputError(f"{path}, line {number}: is not a JSON object")
        if entry:
            objects[number] = {_column_name(key): "" if cell is None else str(cell) for key, cell in entry.items()}
    header = list(dict.fromkeys(name for entry in objects.values() for name in entry))
    if not any(name in header for name in key_columns):
        raise InputError(f"{path}: has no object with a key called {' or '.join(key_columns)}")
    return header, [(number, [entry.get(name, "").strip() for name in header]) for number, entry in objects.items()]


def _read_csv(path: Path, key_columns: Sequence[str]) -> tuple[list[str], Numbered]:
    lines = io.StringIO(read_text(path))
    for above, line in enumerate(lines, 1):
        separator = max(SEPARATORS, key=line.count)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = list(map(_column_name, names))
            if any(name in header for name in key_columns):
                rows = [(above + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                return header, [(number, cells) for number, cells in rows if any(cells)]
        except csv.Error as error:
            raise InputError(f"{path}, line {above + reader.line_num}: is not CSV ({error})") from error
    raise InputError(f"{path}: has no header with a column called {' or '.join(key_columns)}")
