"""What a pipeline gives back. Sound stays on disk until it is asked for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.associate.ownership import NOBODY, Ownership
from lipsplit.associate.rules import Rules
from lipsplit.media.recording import Recording
from lipsplit.media.wav import write_wav
from lipsplit.pipeline.folder import write_folder
from lipsplit.pipeline.voices import OwnedSound
from lipsplit.separate.streams import Streams
from lipsplit.timeline import Span, spans_of
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, STREAMS, Floats, Person, Sound, frame_count

FORMAT_VERSION = 1
UNSEEN_BRIDGE_FRAMES = 5


@dataclass(frozen=True)
class Turn:
    """From `start` to `end` in seconds. `confidence` is the chance that the voice is this person's."""

    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Appearance:
    """`box` is the face's usual left, top, right and bottom, in pixels of the upright picture."""

    start: float
    end: float
    box: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Voice:
    name: str
    sound: Sound
    turns: Sequence[Turn]

    @cached_property
    def audio(self) -> Floats:
        """All of it in memory: mono, 16 kHz, as long as the recording."""
        return self.sound[:]

    @property
    def file(self) -> str:
        return f"{self.name}.wav"

    @property
    def talk_seconds(self) -> float:
        return sum(turn.end - turn.start for turn in self.turns)

    def describe(self) -> dict[str, Any]:
        return {"file": self.file, "talks": [asdict(turn) for turn in self.turns]}


@dataclass(frozen=True, eq=False)
class Face(Voice):
    """`confidence` is the share of this track's speech that is expected to be this person's."""

    person: Person
    seen: Sequence[Appearance]
    confidence: float
    votes: Mapping[str, float]
    lag_frames: int

    @property
    def silent(self) -> bool:
        return not self.turns

    def describe(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "confidence": self.confidence,
            "silent": self.silent,
            "votes": self.votes,
            "lag_frames": self.lag_frames,
            "seen": [asdict(appearance) for appearance in self.seen],
        } | super().describe()


@dataclass(frozen=True, eq=False)
class Result:
    """`other` is speech that belongs to no visible face. With no face at all, there are two unassigned `voices`."""

    recording: Recording
    models: Mapping[str, Any]
    faces: Sequence[Face] = ()
    other: Voice | None = None
    voices: Sequence[Voice] = ()

    @property
    def tracks(self) -> list[Voice]:
        return [*self.faces, *self.voices, *([self.other] if self.other else [])]

    def describe(self) -> dict[str, Any]:
        """The contents of `result.json`."""
        return {
            "format_version": FORMAT_VERSION,
            "input": {"name": Path(self.recording.name).name, "seconds": len(self.recording.sound) / SAMPLE_RATE},
            "sample_rate": SAMPLE_RATE,
            "models": self.models,
            "assigned": bool(self.faces),
            "faces": [face.describe() for face in self.faces],
            "other": self.other and self.other.describe(),
            "voices": [voice.describe() for voice in self.voices],
        }

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes all of it or nothing. What an earlier run wrote there is replaced, and nothing else is touched."""
        writers = {track.file: partial(write_wav, sound=track.sound) for track in self.tracks}
        write_folder(Path(folder), writers, self.describe(), Path(self.recording.name))


def unassigned_result(recording: Recording, streams: Streams, models: Mapping[str, Any]) -> Result:
    owners = np.arange(STREAMS)[:, None].repeat(frame_count(len(recording.sound)), 1)
    voices = [Voice(f"voice{index + 1}", OwnedSound(streams.sound, owners, index), ()) for index in range(STREAMS)]
    return Result(recording, models, voices=voices)


def assigned_result(
    recording: Recording,
    streams: Streams,
    people: Sequence[Person],
    ownership: Ownership,
    rules: Rules,
    models: Mapping[str, Any],
    everyone_talks: bool = False,
) -> Result:
    duration = len(recording.sound) / SAMPLE_RATE

    def seconds(span: Span) -> tuple[float, float]:
        return span[0] / FRAME_RATE, min(span[1] / FRAME_RATE, duration)

    def turns(owner: int) -> list[Turn]:
        spans = ownership.turns(owner)
        return [Turn(*seconds(span), round(rules.confidence(ownership.margin(owner, span)), 4)) for span in spans]

    faces = []
    for index, (person, verdict) in enumerate(zip(people, ownership.verdicts, strict=True)):
        talks = turns(index)
        # Whatever murmur strayed to a face that never talks is not its voice.
        sound = OwnedSound(streams.sound, ownership.owners, index if talks or everyone_talks else len(people))
        lengths = [turn.end - turn.start for turn in talks]
        confidence = float(np.average([turn.confidence for turn in talks], weights=lengths)) if talks else 0.0
        seen = [Appearance(*seconds(span), _usual_box(person, span)) for span in _seen_spans(person)]
        votes = {name: round(value, 3) for name, value in verdict.votes.items()}
        faces.append(
            Face(f"face{index + 1}", sound, talks, person, seen, round(confidence, 4), votes, verdict.lag_frames)
        )
    unclaimed = turns(NOBODY)
    other = Voice("other", OwnedSound(streams.sound, ownership.owners, NOBODY), unclaimed) if unclaimed else None
    return Result(recording, models, faces, other)


def _seen_spans(person: Person) -> list[Span]:
    return [
        (track.start + start, track.start + stop)
        for track in person.tracks
        for start, stop in spans_of(track.quality > 0, UNSEEN_BRIDGE_FRAMES)
    ]


def _usual_box(person: Person, span: Span) -> tuple[int, ...]:
    track = person.span(*span)
    landmarks = track.landmarks[track.quality > 0]
    return tuple(np.median(np.hstack([landmarks.min(1), landmarks.max(1)]), axis=0).round().astype(int).tolist())
