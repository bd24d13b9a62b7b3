"""CSV files as people save them: any usual separator, a BOM, title rows, empty rows, a header in any case."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from lipsplit.data.mixtures import read_text
from lipsplit.errors import InputError

SEPARATORS = ",;\t|"


def read_table(path: Path, key_columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """At least one row, each with its line number and a cell for every named column.

    The header is the first line that names one of `key_columns`. Names come back in lower case with underscores.
    """
    header, rows = _header_and_rows(path, key_columns)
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


def _header_and_rows(path: Path, key_columns: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    lines = io.StringIO(read_text(path))
    for above, line in enumerate(lines, 1):
        separator = max(SEPARATORS, key=line.count)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]
            if any(name in header for name in key_columns):
                rows = [(above + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                return header, [(number, cells) for number, cells in rows if any(cells)]
        except csv.Error as error:
            raise InputError(f"{path}, line {above + reader.line_num}: is not CSV ({error})") from error
    raise InputError(f"{path}: has no header with a column called {' or '.join(key_columns)}")
