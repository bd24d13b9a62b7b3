"""The voices of a result. Their sound stays on disk until it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lipsplit.results.diarization import Appearance, Diarization
from lipsplit.timeline import Span
from lipsplit.types import Floats, Sound


@dataclass(frozen=True)
class Turn:
    """A stretch of speech, in seconds. `confidence` is the chance that the voice is in the right file."""

    start: float
    end: float
    confidence: float | None


@dataclass(frozen=True, slots=True)
class Word:
    """A word as Whisper wrote it, with its leading space. It is said by whoever owns `stream` at `frame`."""

    text: str
    start: float
    end: float
    stream: int
    frame: int


@dataclass(frozen=True, eq=False)
class Voice:
    """One track. `label` is such as "face1", and `stem` what its files are called: that, or a given name."""

    label: str
    name: str | None
    stem: str
    sound: Sound
    turns: Sequence[Turn]
    doubtful: Sequence[Turn]
    words: Sequence[Word]

    @cached_property
    def audio(self) -> Floats:
        """All of it in memory: mono, 16 kHz, as long as the recording."""
        return self.sound[:]

    @property
    def file(self) -> str:
        return f"{self.stem}.wav"

    @property
    def silent(self) -> bool:
        return not self.turns

    @property
    def talk_seconds(self) -> float:
        return sum(turn.end - turn.start for turn in self.turns)

    @property
    def summary(self) -> str:
        """Such as "talks for 5.2 s"."""
        return "never talks" if self.silent else f"talks for {self.talk_seconds:.1f} s"

    @property
    def text(self) -> str:
        """What is said in it, once the result is transcribed."""
        return "".join(word.text for word in self.words).strip()

    def describe(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "label": self.label,
            "name": self.name,
            "silent": self.silent,
            "talks": [asdict(turn) for turn in self.turns],
            "doubtful": [asdict(turn) for turn in self.doubtful],
        }


@dataclass(frozen=True, eq=False)
class Face(Voice):
    """The track of a person who is seen. `confidence` is the share of its speech that is expected to be theirs."""

    seen: Sequence[Appearance]
    confidence: float
    votes: Mapping[str, float]
    lag_frames: int
    lips_move: bool | None

    @property
    def summary(self) -> str:
        if self.silent:
            return "moves their lips, but is not heard" if self.lips_move else super().summary
        return f"{super().summary}, confidence {self.confidence:.2f}"

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "confidence": self.confidence,
            "votes": self.votes,
            "lag_frames": self.lag_frames,
            "lips_move": self.lips_move,
            "seen": [asdict(appearance) for appearance in self.seen],
        }


def turn_of(diarization: Diarization, span: Span, confidence: Floats | None) -> Turn:
    """`confidence` is (frames,), or None where there is no one to be sure of."""
    mean = None if confidence is None else round(float(np.nanmean(confidence[slice(*span)], dtype=float)), 4)
    return Turn(*diarization.times(span), mean)


def track_of(diarization: Diarization, owner: int, sound: Sound, words: Sequence[Word]) -> Voice:
    speaker, spans = diarization.speakers[owner], diarization.turns(owner)
    confidence = diarization.confidence_of(owner) if diarization.assigned else None
    doubts = diarization.doubts(owner) if spans and diarization.assigned else []
    common = (
        speaker.label,
        speaker.name,
        diarization.stems[owner],
        sound,
        [turn_of(diarization, span, confidence) for span in spans],
        [turn_of(diarization, span, confidence) for span in doubts],
        [word for word in words if diarization.owners[word.stream, word.frame] == owner],
    )
    if not speaker.label.startswith("face"):
        return Voice(*common)
    overall = turn_of(diarization, (0, diarization.frames), confidence).confidence if spans else None
    return Face(*common, speaker.seen, overall or 0.0, speaker.votes, speaker.lag_frames, speaker.lips_move)
