"""The voices of a result. Their sound stays on disk until it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from lipsplit.types import Floats, Person, Sound

DOUBTFUL_BELOW = 0.9


@dataclass(frozen=True)
class Turn:
    """From `start` to `end` in seconds. `confidence` is the chance that the voice is in the right file."""

    start: float
    end: float
    confidence: float | None


@dataclass(frozen=True)
class Appearance:
    """`box` is the face's usual left, top, right and bottom, in pixels of the upright picture."""

    start: float
    end: float
    box: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Voice:
    """`label` is such as "face1", and `name` what the person was enrolled as."""

    label: str
    name: str | None
    sound: Sound
    turns: Sequence[Turn]
    doubtful: Sequence[Turn]

    @cached_property
    def audio(self) -> Floats:
        """All of it in memory: mono, 16 kHz, as long as the recording."""
        return self.sound[:]

    @property
    def file(self) -> str:
        return f"{self.label}.wav"

    @property
    def silent(self) -> bool:
        return not self.turns

    @property
    def talk_seconds(self) -> float:
        return sum(turn.end - turn.start for turn in self.turns)

    def describe(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "name": self.name,
            "silent": self.silent,
            "talks": [asdict(turn) for turn in self.turns],
            "doubtful": [asdict(turn) for turn in self.doubtful],
        }


@dataclass(frozen=True, eq=False)
class Face(Voice):
    """`confidence` is the share of this track's speech that is expected to be this person's; 0 if it has none."""

    person: Person
    seen: Sequence[Appearance]
    confidence: float
    votes: Mapping[str, float]
    lag_frames: int

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "confidence": self.confidence,
            "votes": self.votes,
            "lag_frames": self.lag_frames,
            "seen": [asdict(appearance) for appearance in self.seen],
        }
