"""Turns as text: RTTM, which diarization tools share, and Audacity's labels."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lipsplit.errors import InputError
from lipsplit.files import read_text, sha256
from lipsplit.results.folder import read_description
from lipsplit.results.names import as_field

RTTM_FILE, LABELS_FILE = "turns.rttm", "turns.audacity.txt"
NOT_GIVEN = "<NA>"
_TIME, _SEPARATOR = r'"?(\d+(?:[.,]\d+)?)"?', r"\s*[\s,;]\s*"
LABEL_ROW = re.compile(f"{_TIME}{_SEPARATOR}{_TIME}(?:{_SEPARATOR}(.*))?")


class Line(NamedTuple):
    """One turn in a file. Times are in seconds."""

    speaker: str
    start: float
    end: float
    confidence: float | None = None


def rttm_text(recording: str, lines: Iterable[Line]) -> str:
    return "".join(
        f"SPEAKER {as_field(recording)} 1 {start:.3f} {end - start:.3f} {NOT_GIVEN} {NOT_GIVEN} {as_field(speaker)} "
        f"{NOT_GIVEN if confidence is None else f'{confidence:.3f}'} {NOT_GIVEN}\n"
        for speaker, start, end, confidence in lines
    )


def labels_text(lines: Iterable[Line]) -> str:
    return "".join(f"{line.start:.6f}\t{line.end:.6f}\t{line.speaker}\n" for line in lines)


def edited_turn_files(folder: Path) -> list[Path]:
    """Those of a result folder that are not as lipsplit wrote them."""
    digests = (read_description(folder) or {}).get("files", {})
    paths = [folder / RTTM_FILE, folder / LABELS_FILE]
    return [path for path in paths if path.is_file() and sha256(path) != digests.get(path.name)]


def read_turns(path: Path) -> tuple[list[Line], list[str]]:
    """The turns of a file in either format, and a message for each skipped line. A damaged turn is an error."""
    lines: list[Line] = []
    skipped, recordings = [], set()
    for number, row in enumerate(read_text(path, errors="replace").split("\n"), 1):
        row, where = row.strip(), f"{path}: line {number}"
        # Audacity puts the frequencies of a label on a second line, after a backslash.
        if not row.strip(',;"\t ') or row.startswith(("#", ";", "\\")):
            continue
        fields = _fields(row)
        if label := LABEL_ROW.fullmatch(row):
            line = _from_label(label, where)
        elif fields[0].upper() == "SPEAKER" and (lines or any(_number(field) >= 0 for field in fields)):
            line = _from_rttm(fields, where)
            recordings.add(fields[1].casefold())
        elif len(fields) > 7 and _number(fields[3]) >= 0:
            raise InputError(f"{where} has times but starts with {fields[0]!r}, not SPEAKER")
        else:
            skipped.append(f"{where} is not a turn, and was skipped: {row[:60]!r}")
            continue
        # A code page does no harm in the recording's name, but a person's would be misspelt.
        if "\N{REPLACEMENT CHARACTER}" in line.speaker:
            raise InputError(f"{where} has a name that is not in UTF-8; save the file as UTF-8")
        if line.end > line.start:
            lines.append(line)
        else:
            skipped.append(f"{where} has no length, and was skipped: {row[:60]!r}")
    if not lines:
        raise InputError(f"{path}: has no turns, neither RTTM's SPEAKER lines nor Audacity's labels")
    if len(recordings) > 1:
        raise InputError(f"{path}: has turns of several recordings ({', '.join(sorted(recordings))}); keep one")
    return lines, skipped


def _fields(row: str) -> list[str]:
    """A spreadsheet parts the fields by tabs, semicolons or commas; with the first two, a comma is a decimal mark."""
    separator = r"\s*,\s*" if re.match(r'"?\w+"?\s*,', row) else r"\s*;\s*|\s+"
    return [field.strip('"') for field in re.split(separator, row.rstrip(",;"))]


def _from_label(label: re.Match[str], where: str) -> Line:
    start, end, speaker = _number(label[1]), _number(label[2]), (label[3] or "").strip(',;"\t ')
    if end < start:
        raise InputError(f"{where} ends at {end:g} s, before it starts; a label is 'START END NAME', in seconds")
    if end > start and not speaker:
        raise InputError(f"{where} has no name; a label is 'START END NAME'")
    return Line(speaker, start, end)


def _from_rttm(fields: list[str], where: str) -> Line:
    if len(fields) < 8 or not fields[7] or not (_number(fields[3]) >= 0 and _number(fields[4]) >= 0):
        raise InputError(f"{where} is not 'SPEAKER FILE 1 START LENGTH <NA> <NA> NAME', in seconds")
    # A name that was typed with spaces spreads over fields, before the confidence and one more.
    name, after = fields[7:], list[str]()
    highest = math.inf if len(fields) > 9 else 1
    while len(name) > 1 and len(after) < 2 and (name[-1].upper() in ("", NOT_GIVEN) or _number(name[-1]) <= highest):
        after.insert(0, name.pop())
    confidence = _number(after[0]) if after else math.nan
    start, length = _number(fields[3]), _number(fields[4])
    return Line(" ".join(name).replace("_", " "), start, start + length, confidence if confidence >= 0 else None)


def _number(field: str) -> float:
    """NaN for what is not a finite number."""
    try:
        value = float(field.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
