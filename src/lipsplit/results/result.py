"""What a pipeline gives back."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.associate.assignment import NOBODY, Assignment
from lipsplit.associate.corrections import follow_turns
from lipsplit.enhance.chain import Enhancement
from lipsplit.enhance.level import Levelled
from lipsplit.errors import InputError
from lipsplit.media.recording import Recording
from lipsplit.progress import Progress, no_progress
from lipsplit.results.folder import own_files, write_folder
from lipsplit.results.page import page_files
from lipsplit.results.rttm import RTTM_FILE, as_label, read_rttm
from lipsplit.results.saving import full_band_sounds, result_files
from lipsplit.results.tracks import DOUBTFUL_BELOW, Appearance, Face, Turn, Voice
from lipsplit.results.voices import OwnedSound
from lipsplit.timeline import Span, spans_of
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, STREAMS, Person, Sound

FORMAT_VERSION = 1
UNSEEN_BRIDGE_FRAMES = 5
SHORTEST_DOUBT_FRAMES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The voices of one recording. Those with a face come first in `people`; with none, each stream is a voice."""

    recording: Recording
    streams: Sound
    people: Sequence[Person]
    assignment: Assignment
    models: Mapping[str, Any]
    enhancement: Enhancement = field(default_factory=Enhancement)
    everyone_talks: bool = False
    corrections: Path | None = None

    @classmethod
    def from_assignment(cls, *parts: Any, everyone_talks: bool = False) -> Result:
        return replace(cls(*parts), everyone_talks=everyone_talks)

    @cached_property
    def tracks(self) -> list[Voice]:
        """`faces`, `voices` and `other`, in that order."""
        return [self._voice(owner) for owner in self._labels if owner != NOBODY or self.assignment.turns(NOBODY)]

    @property
    def faces(self) -> list[Face]:
        """One for each person who is seen, from left to right."""
        return [track for track in self.tracks if isinstance(track, Face)]

    @property
    def voices(self) -> list[Voice]:
        """One for each enrolled person who is not seen. With no faces and no enrolments, the two unassigned voices."""
        return [track for track in self.tracks if track.label.startswith("voice")]

    @property
    def other(self) -> Voice | None:
        """Speech that belongs to none of them, if there is any."""
        return next((track for track in self.tracks if track.label == "other"), None)

    @property
    def crowded(self) -> list[tuple[float, float]]:
        """The (start, end) of each stretch in which more than two people seem to talk at once."""
        crowded = self.assignment.crowded
        return [] if crowded is None else [self._times(span) for span in spans_of(crowded, FRAME_RATE, FRAME_RATE)]

    @property
    def assigned(self) -> bool:
        return bool(self.people)

    @property
    def seconds(self) -> float:
        return len(self.recording.sound) / SAMPLE_RATE

    def corrected(self, rttm: str | os.PathLike[str]) -> Result:
        """The same recording, with its speech given out as an edited `turns.rttm` says."""
        path = Path(rttm)
        owners = {label: owner for owner, label in self._labels.items()}
        names = {as_label(person.name).casefold(): i for i, person in enumerate(self.people) if person.name}
        turns: dict[int, list[Span]] = {}
        for line in read_rttm(path):
            if (owner := (names | owners).get(line.speaker.casefold())) is None:
                raise InputError(f"{path}: names {line.speaker}, who is none of {', '.join([*owners, *names])}")
            if line.start > self.seconds:
                raise InputError(f"{path}: has a turn at {line.start:g} s, but the recording lasts {self.seconds:g} s")
            turns.setdefault(owner, []).append((round(line.start * FRAME_RATE), round(line.end * FRAME_RATE)))
        return replace(self, assignment=follow_turns(self.assignment, turns), corrections=path)

    def describe(self) -> dict[str, Any]:
        """The contents of `result.json`, but for what depends on how it is saved."""
        name = Path(self.recording.name).name
        return {
            "format_version": FORMAT_VERSION,
            "input": {"name": name, "start": self.recording.selection.start, "seconds": self.seconds},
            "sample_rate": SAMPLE_RATE,
            "models": self.models,
            "assigned": self.assigned,
            "corrected": self.corrections is not None,
            "faces": [face.describe() for face in self.faces],
            "voices": [voice.describe() for voice in self.voices],
            "other": self.other.describe() if self.other else None,
            "crowded": [{"start": start, "end": end} for start, end in self.crowded],
        } | self.enhancement.describe()

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        full_band: bool = False,
        video: bool = False,
        page: bool = True,
        request: str | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Writes all of it or nothing. What an earlier run wrote there is replaced, and nothing else is touched.

        Args:
            full_band: Tracks at the source's rate and channels, which add up to it together with `rest.wav`.
            video: For each person, a copy of the video with only their voice. Implies `full_band`.
            page: `index.html`, and the small copy of the recording that it plays.
            request: Kept in `result.json`, for a caller that wants to recognise its own finished work.
        """
        folder = Path(folder)
        tracks = {track.file: track.sound for track in self.tracks}
        sounds, rate = tracks, SAMPLE_RATE
        if full_band or video:
            sounds, rate = full_band_sounds(tracks, self.recording, self.streams, self.enhancement.denoised)
        description = self.describe() | {"sample_rate": rate, "request": request}
        if gains := {file: sound.gain for file, sound in sounds.items() if isinstance(sound, Levelled)}:
            description["enhancement"]["gains"] = gains
        writers = result_files(self.tracks, sounds, rate, self.recording, video=video)
        if page:
            writers |= page_files(self.tracks, self.recording, description)
        in_place = self.corrections and self.corrections.resolve() == (folder / RTTM_FILE).resolve()
        if in_place and RTTM_FILE not in own_files(folder):
            del writers[RTTM_FILE]  # The user's corrections stay as they were typed.
        write_folder(folder, writers, description, Path(self.recording.name), progress)

    @cached_property
    def _labels(self) -> dict[int, str]:
        faces = sum(bool(person.tracks) for person in self.people)
        count = len(self.people) or STREAMS
        return {i: f"face{i + 1}" if i < faces else f"voice{i + 1 - faces}" for i in range(count)} | {NOBODY: "other"}

    def _voice(self, owner: int) -> Voice:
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
            return Voice(self._labels[owner], None, sound, [Turn(*self._times(span), None) for span in spans], [])

        confidence = self.assignment.confidence_of(owner)

        def turn(span: Span) -> Turn:
            return Turn(*self._times(span), round(float(np.nanmean(confidence[slice(*span)])), 4))

        doubts = spans_of(confidence < DOUBTFUL_BELOW, UNSEEN_BRIDGE_FRAMES, SHORTEST_DOUBT_FRAMES) if spans else []
        common = self._labels[owner], person.name, sound, list(map(turn, spans)), list(map(turn, doubts))
        if not person.tracks:
            return Voice(*common)
        summary = self.assignment.summaries[owner]
        seen = [Appearance(*self._times(span), _usual_box(person, span)) for span in _seen_spans(person)]
        overall = round(float(np.nanmean(confidence)), 4) if spans else 0.0
        votes = {name: round(value, 3) for name, value in summary.votes.items()}
        return Face(*common, person, seen, overall, votes, summary.lag_frames)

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
