"""The pipeline: separation, face tracking, association and enhancement."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lipsplit.associate.fusion import Vote
from lipsplit.associate.identity import speaker_vote
from lipsplit.associate.recording import Association
from lipsplit.associate.talkers import assign_talkers
from lipsplit.enhance.chain import Enhancer
from lipsplit.errors import ConfigError
from lipsplit.faces.fan import FanLandmarks
from lipsplit.faces.people import join_people
from lipsplit.faces.tracker import FaceTracker
from lipsplit.media.container import Source
from lipsplit.media.recording import Recording, open_recording
from lipsplit.media.selection import Selection
from lipsplit.pipeline.enrolment import read_enrolment
from lipsplit.pipeline.settings import PipelineSettings
from lipsplit.progress import Progress, in_background, no_progress
from lipsplit.results.result import Result
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.types import Clip, Person, frame_count


@dataclass(frozen=True)
class Pipeline:
    """Audio-only separation, then the association of its streams with faces. `lipsplit.load` makes one."""

    separator: WindowedSeparator
    votes: Sequence[Vote]
    models: Mapping[str, Any]
    settings: PipelineSettings
    enhancer: Enhancer = field(default_factory=Enhancer)
    landmarks: FanLandmarks | None = None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for pipelines with the same weights and settings, wherever those are kept."""
        votes = {name: vote.model_dump(exclude={"weights"}) for name, vote in self.settings.votes.items()}
        digests = [model["sha256"] for model in self.models.values() if isinstance(model, Mapping)]
        facts = [
            asdict(self.separator.windowing),
            votes,
            self.settings.costs.model_dump(),
            digests,
            repr(self.enhancer.gain),
        ]
        facts.append(self.separator.precision)
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def tracker(self) -> FaceTracker:
        return FaceTracker()

    def separate(
        self,
        source: Source | Clip,
        *,
        start: float = 0.0,
        end: float | None = None,
        audio_stream: int | None = None,
        channel: int | None = None,
        enrol: Mapping[str, Source] | None = None,
        progress: Progress = no_progress,
    ) -> Result:
        """One voice for each person in a video, or for each face of a `Clip`.

        Args:
            source: A path, a binary file that can seek, or a `Clip`.
            start, end: The excerpt to separate, in seconds. The result's times count from `start`.
            audio_stream, channel: Which to listen to, counting from 1. The default is what a player would play.
            enrol: For each name, a recording of that person talking alone.
            progress: Called with the stage, how much of it is done, and how much there is. Two stages run at
                once, each on its own thread.
        """
        selection = Selection(start, end, audio_stream, channel)
        if enrol and speaker_vote(self.votes) is None:
            raise ConfigError(f"the pipeline {self.settings.name} has no vote 'voice', so it takes no enrolments")
        enrolments = {name: read_enrolment(sample) for name, sample in (enrol or {}).items()}
        if not isinstance(source, Clip):
            recording = open_recording(source, selection)
            people = None
        elif selection == Selection():
            recording, people = _in_memory(source)
        else:
            raise ConfigError("a Clip is separated whole: it takes no start, end, audio stream or channel")
        with in_background(partial(self.separator.separate, [recording.sound]), progress) as separating:
            people = self._find_people(recording, progress) if people is None else people
            (streams,) = separating.result()
        association = Association(recording.sound, streams, self.votes, self.settings.costs, progress)
        people, assignment = association.assign(people, enrolments, drop_passers_by=not isinstance(source, Clip))
        sound, enhancement = self.enhancer(recording.sound, streams.sound, progress)
        return Result.from_assignment(recording, sound, people, assignment, self.models, enhancement)

    def separate_talkers(self, clips: Sequence[Clip]) -> list[Result]:
        """For clips in which every face talks, as in the challenge. They share batches, and nothing else."""
        # The challenge's two tracks have the same sound.
        mixtures = {(clip.mixture.dtype, clip.mixture.tobytes()): clip.mixture for clip in clips}
        separated = dict(zip(mixtures, self.separator.separate(list(mixtures.values()), pad=True), strict=True))
        results = []
        for clip in clips:
            streams = separated[clip.mixture.dtype, clip.mixture.tobytes()]
            recording, people = _in_memory(clip)
            assignment = assign_talkers(clip, streams, self.votes, self.settings.costs)
            sound, enhancement = self.enhancer(recording.sound, streams.sound)
            results.append(
                Result.from_assignment(
                    recording, sound, people, assignment, self.models, enhancement, everyone_talks=True
                )
            )
        return results

    def _find_people(self, recording: Recording, progress: Progress) -> list[Person]:
        if recording.picture is None:
            return []
        frames = frame_count(len(recording.sound))
        people = join_people(self.tracker.track(recording.picture, frames, progress), frames)
        if self.landmarks is None:
            return people
        progress("Placing landmarks", 0, 0)
        return [replace(person, tracks=list(map(self.landmarks, person.tracks))) for person in people]


def _in_memory(clip: Clip) -> tuple[Recording, list[Person]]:
    tracks = [face.span(clip.start, clip.start + clip.frames).starting_at_zero() for face in clip.faces]
    voices = clip.voices or [None] * len(tracks)
    people = [Person([track], voice=voice) for track, voice in zip(tracks, voices, strict=True)]
    return Recording(clip.mixture.astype(np.float32)), people
