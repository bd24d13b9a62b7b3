"""What every corpus of mixtures becomes: paths to the mixture and to all that is known of its voices."""

from dataclasses import dataclass
from pathlib import Path

from lipsplit.files import read_text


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
