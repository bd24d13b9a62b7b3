"""What every corpus of mixtures becomes: paths to the mixture and to all that is known of its voices."""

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
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
