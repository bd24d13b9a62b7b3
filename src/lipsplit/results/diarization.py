"""Who talks when, and in which stream. Tracks, turns and subtitles are all derived from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.assignment import NOBODY, PAUSE_IN_A_TURN_FRAMES, TALKING, Assignment, shortest_turn
from lipsplit.errors import InputError
from lipsplit.results.names import OTHER, clean_name, file_stems, match_key
from lipsplit.timeline import Span, spans_of
from lipsplit.types import FRAME_RATE, Floats, Person

DOUBTFUL_BELOW = 0.9
DOUBT_BRIDGE_FRAMES, SHORTEST_DOUBT_FRAMES = 5, 5
UNSEEN_BRIDGE_FRAMES = 5
BOX_EVERY_FRAMES = 5

type Mask = NDArray[np.bool_]
type Owners = NDArray[np.int16]


@dataclass(frozen=True)
class Appearance:
    """A span in which a face is seen. `box` is its usual left, top, right and bottom, in the upright picture."""

    start: float
    end: float
    box: tuple[int, ...]


@dataclass(frozen=True)
class BoxTrack:
    """Where a face is from `start` to `end` seconds: a box every `BOX_EVERY_FRAMES`."""

    start: float
    end: float
    boxes: list[list[int]]


@dataclass(frozen=True)
class Speaker:
    """One who can own speech. A `name` becomes the name of their files if it was `given`, rather than enrolled."""

    label: str
    name: str | None = None
    given: bool = False
    seen: Sequence[Appearance] = ()
    boxes: Sequence[BoxTrack] = ()
    votes: Mapping[str, float] = field(default_factory=dict)
    lag_frames: int = 0
    lips_move: bool | None = None

    def called(self, name: str) -> Speaker:
        """The same under a new name, or with an empty one under their label again."""
        name = clean_name(name)
        return replace(self, name=name or None, given=bool(name))


@dataclass(frozen=True, eq=False)
class Diarization:
    """The arrays are (streams, frames), at 25 fps.

    Attributes:
        speakers: By their number in `owners`. `NOBODY` is always there, as "other".
        owners: Whose each stream is.
        first_owners: The same before any correction.
        talking: Where the stream holds speech.
        confidence: The probability that the owner is right.
        edited: Where the user has said whose the stream is.
        assigned: False if there were no people to match, so that each stream became a speaker.
        everyone_talks: True if each face is known to talk, as in the challenge.
    """

    speakers: Mapping[int, Speaker]
    owners: Owners
    first_owners: Owners
    talking: Mask
    confidence: Floats
    edited: Mask
    seconds: float
    assigned: bool = True
    everyone_talks: bool = False

    @property
    def frames(self) -> int:
        return self.owners.shape[1]

    @cached_property
    def stems(self) -> dict[int, str]:
        """What each speaker's files and turns are called."""
        wanted = [(speaker.label, speaker.name if speaker.given else None) for speaker in self.speakers.values()]
        return dict(zip(self.speakers, file_stems(wanted), strict=True))

    def find(self, who: str) -> int | None:
        """The speaker with this label, file name or name, in any case."""
        labels = {owner: speaker.label for owner, speaker in self.speakers.items()}
        names = {owner: speaker.name for owner, speaker in self.speakers.items() if speaker.name}
        known = [*labels.items(), *self.stems.items(), *names.items()]
        return next((owner for owner, text in known if match_key(text) == match_key(who)), None)

    def owner_of(self, who: str) -> int:
        if (owner := self.find(who)) is None:
            raise InputError(f"names {who}, who is none of {', '.join(self.stems.values())}")
        return owner

    def with_speaker(self, owner: int, speaker: Speaker) -> Diarization:
        speakers = {**self.speakers, owner: speaker}
        speakers[NOBODY] = speakers.pop(NOBODY)  # "other" stays last.
        return replace(self, speakers=speakers)

    def with_new_voice(self, label: str | None = None) -> tuple[Diarization, int]:
        """The same with one more speaker, who is not seen, and that speaker's number."""
        if label is None:
            numbers = [re.fullmatch(r"voice(\d+)", speaker.label) for speaker in self.speakers.values()]
            label = f"voice{max((int(number[1]) for number in numbers if number), default=0) + 1}"
        owner = max(*self.speakers, int(self.first_owners.max())) + 1
        return self.with_speaker(owner, Speaker(label)), owner

    def turns(self, owner: int) -> list[Span]:
        """A sound that is too short for a turn counts all the same once the user has said whose it is."""
        talking = (self.owners == owner) & self.talking
        edited = (talking & self.edited).any(0)
        shortest = shortest_turn(self.frames)
        spans = spans_of(talking.any(0), PAUSE_IN_A_TURN_FRAMES)
        return [(start, stop) for start, stop in spans if stop - start >= shortest or edited[start:stop].any()]

    def confidence_of(self, owner: int) -> Floats:
        """(frames,), and NaN where the owner is not talking."""
        confidence = np.where(self.edited, np.float32(1), self.confidence)
        return np.fmin.reduce(np.where((self.owners == owner) & self.talking, confidence, np.float32("nan")))

    def doubts(self, owner: int) -> list[Span]:
        return spans_of(self.confidence_of(owner) < DOUBTFUL_BELOW, DOUBT_BRIDGE_FRAMES, SHORTEST_DOUBT_FRAMES)

    def is_heard(self, owner: int) -> bool:
        """Whatever murmur strayed to someone who never talks is not their voice, so their track is silent."""
        return bool(self.turns(owner)) or (owner != NOBODY and (self.everyone_talks or not self.assigned))

    def times(self, span: Span) -> tuple[float, float]:
        return span[0] / FRAME_RATE, min(span[1] / FRAME_RATE, self.seconds)

    def span(self, start: float, end: float) -> Span:
        """The inverse of `times`, also for times that were written to the millisecond."""
        stop = self.frames if end > self.seconds - 0.001 else round(end * FRAME_RATE)
        return min(round(start * FRAME_RATE), stop), stop


def diarize(people: Sequence[Person], assignment: Assignment, seconds: float, everyone_talks: bool) -> Diarization:
    """Those with a face come first in `people`. With no people at all, each stream is a speaker."""
    faces = sum(bool(person.tracks) for person in people)
    speakers = {}
    for owner, person in enumerate(people or [Person([])] * len(assignment.owners)):
        speakers[owner] = Speaker(f"voice{owner + 1 - faces}", person.name)
        if person.tracks:
            summary = assignment.summaries[owner]
            seen, boxes = _sightings(person, seconds)
            speakers[owner] = Speaker(
                f"face{owner + 1}",
                person.name,
                seen=seen,
                boxes=boxes,
                votes={name: round(value, 3) for name, value in summary.votes.items()},
                lag_frames=summary.lag_frames,
                lips_move=bool(summary.lips_move),
            )
    owners = assignment.owners.astype(np.int16)
    # Where the separator has split one voice, the weaker part says little of whose it is.
    of_the_more_active = np.take_along_axis(assignment.confidence, assignment.activity.argmax(0)[None], 0)
    confidence = np.where(owners[0] == owners[1], of_the_more_active, assignment.confidence)
    return Diarization(
        speakers | {NOBODY: Speaker(OTHER)},
        owners,
        first_owners=owners,
        talking=assignment.activity >= TALKING,
        confidence=confidence.astype(np.float32),
        edited=np.zeros(owners.shape, bool),
        seconds=seconds,
        assigned=bool(people),
        everyone_talks=everyone_talks,
    )


def _sightings(person: Person, seconds: float) -> tuple[list[Appearance], list[BoxTrack]]:
    appearances, box_tracks = [], []
    for track in person.tracks:
        boxes, seen = track.boxes, track.quality > 0
        for start, stop in spans_of(seen, UNSEEN_BRIDGE_FRAMES):
            box = np.median(boxes[start:stop][seen[start:stop]], axis=0).round().astype(int)
            end = min((track.start + stop) / FRAME_RATE, seconds)
            appearances.append(Appearance((track.start + start) / FRAME_RATE, end, tuple(box.tolist())))
        sampled = boxes[::BOX_EVERY_FRAMES].round().astype(int).tolist()
        box_tracks.append(BoxTrack(track.start / FRAME_RATE, track.stop / FRAME_RATE, sampled))
    return appearances, box_tracks
