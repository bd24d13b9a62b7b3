"""What every corpus of mixtures becomes: paths to the mixture and to all that is known of its voices."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass
from pathlib import Path

from lipsplit.errors import InputError


@dataclass(frozen=True)
class Voice:
    """`reference` is the clean source. `transcript` is the words, or the file that holds them."""

    reference: Path | None = None
    speaker: str = ""
    transcript: str | Path | None = None

    def text(self) -> str:
        return read_text(self.transcript).strip() if isinstance(self.transcript, Path) else self.transcript or ""


@dataclass(frozen=True)
class Mixture:
    """`key` is the clip's folder among a system's outputs. Clips that share a `recording` share their sound."""

    key: str
    recording: str
    audio: Path
    voices: tuple[Voice, ...]
    track: str = ""
    scene: str = ""


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with a BOM. A code page is never guessed: Chinese would pass for any of them, as nonsense."""
    try:
        with path.open("rb") as file:
            wide = file.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE)
        return path.read_text(encoding="utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
