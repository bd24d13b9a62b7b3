"""People's names, made safe as text, as file names and as fields of a turns file."""

import re
import unicodedata
from collections.abc import Sequence

OTHER = "other"
LABEL = re.compile(r"(face|voice)\d+|other", re.IGNORECASE)
# Our own rest.wav and preview.mp4, and the devices of Windows.
RESERVED = re.compile(r"rest|preview|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
LONGEST_STEM_BYTES = 100


def clean_name(name: str) -> str:
    """On one line, without control characters, lone surrogates or marks that turn the text around."""
    name = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufeff]", " ", name)
    return " ".join(unicodedata.normalize("NFC", name).split())


def as_field(name: str) -> str:
    """RTTM's fields are split at spaces, and a spreadsheet would run one that starts like a formula."""
    return re.sub(r"^[=+@-]|[\s,;\"]", "_", name) or "_"


def match_key(name: str) -> str:
    """Equal for names that a file system or a turns file would not tell apart."""
    return as_field(unicodedata.normalize("NFC", name)).casefold()


def file_stems(people: Sequence[tuple[str, str | None]]) -> list[str]:
    """For each (label, name), a file name without its suffix that is safe on any system and no one else's."""
    stems: list[str] = []
    for label, name in people:
        stem = label if name is None else _safe(name)
        if stem.casefold() != label and (LABEL.fullmatch(stem) or RESERVED.fullmatch(stem)):
            stem = f"{stem.replace('.', '_')}_{label}"
        while match_key(stem) in map(match_key, stems):
            stem = f"{stem}_{label}"
        stems.append(stem)
    return stems


def _safe(name: str) -> str:
    short = name.encode()[:LONGEST_STEM_BYTES].decode(errors="ignore").strip()
    return re.sub(r'^[.=+@~-]|[<>:"/\\|?*]|\.$', "_", short)
