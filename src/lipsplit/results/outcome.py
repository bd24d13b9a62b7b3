"""From the owners of two streams to a voice for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from lipsplit.associate.assignment import NOBODY, Assignment
from lipsplit.associate.corrections import follow_turns
from lipsplit.associate.costs import Costs
from lipsplit.enhance.chain import Enhancement
from lipsplit.enhance.level import Levelled
from lipsplit.errors import InputError
from lipsplit.media.recording import Recording
from lipsplit.results.rttm import as_label, read_rttm
from lipsplit.results.tracks import DOUBTFUL_BELOW, Appearance, Face, Turn, Voice
from lipsplit.results.voices import OwnedSound
from lipsplit.timeline import Span, spans_of
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, STREAMS, Person, Sound

UNSEEN_BRIDGE_FRAMES = 5
SHORTEST_DOUBT_FRAMES = 5


@dataclass(frozen=True)
class Outcome:
    """Those with a face come first in `people`. With no people at all, each stream is an owner of its own."""

    recording: Recording
    streams: Sound
    people: Sequence[Person]
    assignment: Assignment
    rules: Costs
    enhancement: Enhancement = field(default_factory=Enhancement)
    everyone_talks: bool = False

    @property
    def seconds(self) -> float:
        return len(self.recording.sound) / SAMPLE_RATE

    def labels(self) -> dict[int, str]:
        faces = sum(bool(person.tracks) for person in self.people)
        count = len(self.people) or STREAMS
        return {i: f"face{i + 1}" if i < faces else f"voice{i + 1 - faces}" for i in range(count)} | {NOBODY: "other"}

    def voice(self, owner: int) -> Voice:
        """A `Face` for a person who is seen."""
        person = self.people[owner] if self.people and owner != NOBODY else Person([])
        spans = self.assignment.turns(owner)
        # Whatever murmur strayed to someone who never talks is not their voice.
        audible = bool(spans) or self.everyone_talks or not self.people
        owners = self.assignment.owners if audible else np.empty((STREAMS, 0), int)
        sound: Sound = OwnedSound(self.streams, owners, owner)
        # A spare stream holds only what leaked, which must not be raised to the level of speech.
        if self.enhancement.gain and (spans or self.everyone_talks):
            sound = Levelled(sound, self.enhancement.gain)
        if not self.people:
            return Voice(self.labels()[owner], None, sound, [Turn(*self._times(span), None) for span in spans], [])

        confidence = self.rules.confidence(self.assignment.margins_of(owner))

        def turn(span: Span) -> Turn:
            return Turn(*self._times(span), round(float(np.nanmean(confidence[slice(*span)])), 4))

        doubts = spans_of(confidence < DOUBTFUL_BELOW, UNSEEN_BRIDGE_FRAMES, SHORTEST_DOUBT_FRAMES) if spans else []
        common = self.labels()[owner], person.name, sound, list(map(turn, spans)), list(map(turn, doubts))
        if not person.tracks:
            return Voice(*common)
        summary = self.assignment.summaries[owner]
        seen = [Appearance(*self._times(span), _usual_box(person, span)) for span in _seen_spans(person)]
        overall = round(float(np.nanmean(confidence)), 4) if spans else 0.0
        votes = {name: round(value, 3) for name, value in summary.votes.items()}
        return Face(*common, person, seen, overall, votes, summary.lag_frames)

    def crowded(self) -> list[tuple[float, float]]:
        crowded = self.assignment.crowded
        return [] if crowded is None else [self._times(span) for span in spans_of(crowded, FRAME_RATE, FRAME_RATE)]

    def corrected(self, rttm: Path) -> Outcome:
        owners = {label: owner for owner, label in self.labels().items()}
        names = {as_label(person.name).casefold(): i for i, person in enumerate(self.people) if person.name}
        turns: dict[int, list[Span]] = {}
        for line in read_rttm(rttm):
            if (owner := (names | owners).get(line.speaker.casefold())) is None:
                raise InputError(f"{rttm}: names {line.speaker}, who is none of {', '.join([*owners, *names])}")
            if line.start > self.seconds:
                raise InputError(f"{rttm}: has a turn at {line.start:g} s, but the recording lasts {self.seconds:g} s")
            turns.setdefault(owner, []).append((round(line.start * FRAME_RATE), round(line.end * FRAME_RATE)))
        return replace(self, assignment=follow_turns(self.assignment, turns))

    def _times(self, span: Span) -> tuple[float, float]:
        return span[0] / FRAME_RATE, min(span[1] / FRAME_RATE, self.seconds)


def _seen_spans(person: Person) -> list[Span]:
    spans: list[Span] = []
    for track in person.tracks:
        seen = spans_of(track.quality > 0, UNSEEN_BRIDGE_FRAMES)
        spans += [(track.start + start, track.start + stop) for start, stop in seen]
    return spans


def _usual_box(person: Person, span: Span) -> tuple[int, ...]:
    track = person.span(*span)
    return tuple(np.median(track.boxes[track.quality > 0], axis=0).round().astype(int).tolist())
