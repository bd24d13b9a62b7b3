"""Turns as RTTM, the format that diarisation tools and their editors share."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lipsplit.errors import InputError

RTTM_FILE = "turns.rttm"
NOT_GIVEN = "<NA>"


class Line(NamedTuple):
    speaker: str
    start: float
    end: float
    confidence: float | None = None


def as_label(name: str) -> str:
    """RTTM's fields are split at spaces, and a spreadsheet would run one that starts like a formula."""
    return re.sub(r"^[=+@-]|[\s,;\"]", "_", name) or "_"


def write_rttm(path: Path, recording: str, lines: Iterable[Line]) -> None:
    rows = (
        f"SPEAKER {as_label(recording)} 1 {start:.3f} {end - start:.3f} {NOT_GIVEN} {NOT_GIVEN} {as_label(speaker)} "
        f"{NOT_GIVEN if confidence is None else f'{confidence:.3f}'} {NOT_GIVEN}\n"
        for speaker, start, end, confidence in sorted(lines, key=lambda line: line.start)
    )
    path.write_text("".join(rows), encoding="utf-8", errors="replace")


def read_rttm(path: Path) -> list[Line]:
    """The `SPEAKER` lines. Comments, titles and empty lines are passed over; a damaged turn is an error."""
    try:
        rows = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as that") from error
    lines: list[Line] = []
    recordings = set()
    for number, row in enumerate(rows, 1):
        # A spreadsheet parts the fields by tabs, semicolons or commas; with the first two, a comma is a decimal mark.
        by_commas = re.match(r'\s*"?\w+"?,', row)
        fields = [field.strip('"') for field in re.split(r"\s*,\s*" if by_commas else r"\s*;\s*|\s+", row.strip())]
        if fields[0].upper() != "SPEAKER":
            if len(fields) > 7 and _seconds(fields[3]) >= 0 and not row.lstrip().startswith(("#", ";")):
                raise InputError(f"{path}: line {number} has times but starts with {fields[0]!r}, not SPEAKER")
            continue
        if not lines and not any(_seconds(field) >= 0 for field in fields):
            continue
        if len(fields) < 8 or not (_seconds(fields[3]) >= 0 and _seconds(fields[4]) >= 0):
            raise InputError(f"{path}: line {number} is not 'SPEAKER FILE 1 START LENGTH <NA> <NA> NAME', in seconds")
        recordings.add(fields[1].casefold())
        lines.append(Line(fields[7], _seconds(fields[3]), _seconds(fields[3]) + _seconds(fields[4])))
    if not lines:
        raise InputError(f"{path}: has no SPEAKER lines, so it is not an RTTM file of turns")
    if len(recordings) > 1:
        raise InputError(f"{path}: has turns of several recordings ({', '.join(sorted(recordings))}); keep one")
    return lines


def _seconds(field: str) -> float:
    """NaN for what is not a finite number."""
    try:
        value = float(field.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
