"""Praat's TextGrid, in its long text form.

Fields are found by name and counts are not trusted, as the meeting corpora have files that strict parsers refuse.
"""

import math
import re
from pathlib import Path
from typing import NamedTuple

from lipsplit.errors import InputError
from lipsplit.files import read_text

# A text runs to a quote that ends its line. Two quotes stand for one, and a stray one is taken as it is.
FIELD = re.compile(r'^[ \t]*(name|xmin|xmax|text)[ \t]*=[ \t]*(?:"((?:[^"]|""|"(?!"))*?)"[ \t]*$|(\S*))', re.MULTILINE)


class Interval(NamedTuple):
    """In seconds."""

    tier: str
    start: float
    stop: float
    text: str


def read_textgrid(path: Path) -> list[Interval]:
    text = read_text(path)
    tier, times, intervals = None, dict[str, float](), []
    for field in FIELD.finditer(text):
        key, quoted, bare = field.groups()
        try:
            if key in ("xmin", "xmax"):
                times[key] = float(bare)
                if not math.isfinite(times[key]):
                    raise ValueError(bare)
            elif key == "name":
                tier = quoted.replace('""', '"')
            else:
                intervals.append(Interval(tier or "", times.pop("xmin"), times.pop("xmax"), quoted.replace('""', '"')))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            line = text.count("\n", 0, field.start()) + 1
            raise InputError(f"{path}, line {line}: is not a whole interval with two times and a text") from error
    if tier is None:
        raise InputError(f"{path}: has no tiers; a TextGrid must be saved in Praat's long text form")
    return intervals
