"""The pipeline: separation, face tracking, association and enhancement."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.assignment import Assignment
from lipsplit.associate.fusion import Vote
from lipsplit.associate.identity import speaker_vote
from lipsplit.associate.recording import Association
from lipsplit.associate.talkers import assign_talkers
from lipsplit.enhance.chain import Enhancer
from lipsplit.errors import ConfigError, InputError
from lipsplit.faces.fan import FanLandmarks
from lipsplit.faces.people import join_people
from lipsplit.faces.tracker import FaceTracker
from lipsplit.media.audio import read_sound
from lipsplit.media.container import Source, source_name
from lipsplit.media.recording import Recording, open_recording
from lipsplit.media.selection import Selection
from lipsplit.pipeline.arrays import Samples, as_source, is_array, is_file
from lipsplit.pipeline.enrolment import read_enrolment
from lipsplit.pipeline.settings import PipelineSettings
from lipsplit.progress import Progress, in_background, no_progress
from lipsplit.results.result import Result
from lipsplit.separate.given import given_streams
from lipsplit.separate.microphones import microphone_streams
from lipsplit.separate.streams import Streams, WindowedSeparator
from lipsplit.types import STREAMS, Clip, Floats, Person, frame_count


@dataclass(frozen=True)
class Pipeline:
    """Audio-only separation, then the association of its streams with faces. `lipsplit.load` makes one.

    Attributes:
        models: The pipeline's name, and each model's source, architecture and SHA-256, as in `result.json`.
        provenance: For each of those models, what its trainer recorded.
        warnings: What every result should say of how the pipeline was loaded.
    """

    separator: WindowedSeparator
    votes: Sequence[Vote]
    models: Mapping[str, Any]
    settings: PipelineSettings
    enhancer: Enhancer = field(default_factory=Enhancer)
    landmarks: FanLandmarks | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    @property
    def device(self) -> torch.device:
        return self.separator.device

    @cached_property
    def fingerprint(self) -> str:
        """Equal for pipelines with the same weights and settings, wherever those are kept."""
        votes = {name: vote.model_dump(exclude={"weights"}) for name, vote in self.settings.votes.items()}
        digests = [model["sha256"] for model in self.models.values() if isinstance(model, Mapping)]
        separator, costs = self.separator, self.settings.costs.model_dump()
        facts = [asdict(separator.windowing), votes, costs, digests, repr(self.enhancer.gain), separator.precision]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def tracker(self) -> FaceTracker:
        return FaceTracker()

    def separate(
        self,
        source: Source | Samples | Clip,
        *,
        sample_rate: int | None = None,
        streams: Sequence[Source | Samples] | Samples | None = None,
        start: float = 0.0,
        end: float | None = None,
        audio_stream: int | None = None,
        channel: int | None = None,
        enrol: Mapping[str, Source | Samples] | None = None,
        progress: Progress = no_progress,
    ) -> Result:
        """One voice for each person in a video, or for each face of a `Clip`.

        Args:
            source: A path, a binary file that can seek, a `Clip`, or sound as a NumPy array or a tensor.
            sample_rate: That of every array in this call. A `Clip` is always at 16 kHz.
            streams: Two outputs of another separator for the whole of `source`, in place of the pipeline's own.
            start, end: The excerpt to separate, in seconds. The result's times count from `start`.
            audio_stream, channel: Which to listen to, counting from 1. The default is what a player would play.
            enrol: For each name, a recording of that person talking alone.
            progress: Called with the stage, how much of it is done, and how much there is. Two stages run at
                once, each on its own thread.
        """
        selection = Selection(start, end, audio_stream, channel)
        enrol, given = _checked_enrolments(enrol), _checked_streams(streams)
        if enrol and speaker_vote(self.votes) is None:
            raise ConfigError(f"the pipeline {self.settings.name} has no vote 'voice', so it takes no enrolments")
        if sample_rate is not None and all(
            is_file(x) or isinstance(x, Clip) for x in (source, *given, *enrol.values())
        ):
            raise ConfigError("sample_rate is for arrays, and none was given: a file says its own")
        enrolments = {name: read_enrolment(as_source(x, sample_rate, f"enrol[{name!r}]")) for name, x in enrol.items()}
        if not isinstance(source, Clip):
            recording = open_recording(as_source(source, sample_rate, "source"), selection)
            people = None
        elif selection == Selection():
            recording, people = _in_memory(source)
        else:
            raise ConfigError("a Clip is separated whole: it takes no start, end, audio stream or channel")
        if given:
            files = [as_source(stream, sample_rate, f"streams[{index}]") for index, stream in enumerate(given)]
            sounds = [read_sound(file, Selection(start, end)) for file in files]
            separated = given_streams(recording.sound, sounds, list(map(source_name, files)))
            people = self._find_people(recording, progress) if people is None else people
        else:
            with in_background(partial(self._separate_recording, recording), progress) as separating:
                people = self._find_people(recording, progress) if people is None else people
                recording, separated = separating.result()
        association = Association(recording.sound, separated, self.votes, self.settings.costs, progress)
        people, assignment = association.assign(people, enrolments, tracked=not isinstance(source, Clip))
        return self._result(recording, separated, people, assignment, progress)

    def separate_talkers(self, clips: Sequence[Clip], streams: Sequence[Floats] | None = None) -> list[Result]:
        """For clips in which every face talks, as in the challenge. They share batches, and nothing else.

        A clip with no face gives its two streams as `voices`. `streams` has one (2, samples) array at 16 kHz for each
        clip, in place of the separator's.
        """
        if not isinstance(clips, Sequence) or not all(isinstance(clip, Clip) for clip in clips):
            raise InputError("separate_talkers takes a list of Clips")
        if streams is None:
            # The challenge's two tracks have the same sound.
            keys = [(clip.mixture.dtype, clip.mixture.tobytes()) for clip in clips]
            mixtures = {key: clip.mixture for key, clip in zip(keys, clips, strict=True)}
            by_key = dict(zip(mixtures, self.separator.separate(list(mixtures.values()), pad=True), strict=True))
            separated = [by_key[key] for key in keys]
        elif len(streams) == len(clips) and all(np.ndim(pair) == 2 for pair in streams):
            separated = [given_streams(x.mixture, list(np.asarray(y))) for x, y in zip(clips, streams, strict=True)]
        else:
            raise InputError(f"streams needs one array ({STREAMS}, samples) for each of the {len(clips)} clips")
        results = []
        for clip, pair in zip(clips, separated, strict=True):
            recording, people = _in_memory(clip)
            if people:
                assignment = assign_talkers(clip, pair, self.votes, self.settings.costs)
            else:
                assignment = Assignment.by_stream(stream_activity(pair.sound, clip.mixture))
            results.append(self._result(recording, pair, people, assignment, everyone_talks=True))
        return results

    def _separate_recording(self, recording: Recording, progress: Progress) -> tuple[Recording, Streams]:
        """Where each person has a microphone of their own, those are better streams than a separator's."""
        if streams := microphone_streams(recording, self.separator, progress):
            return replace(recording, own_microphones=True), streams
        return recording, self.separator.separate([recording.sound], progress)[0]

    def _result(
        self,
        recording: Recording,
        streams: Streams,
        people: Sequence[Person],
        assignment: Assignment,
        progress: Progress = no_progress,
        everyone_talks: bool = False,
    ) -> Result:
        sound, enhancement = self.enhancer(recording.sound, streams.sound, progress)
        parts = recording, sound, people, assignment, self.models, enhancement
        return Result.from_assignment(
            *parts, everyone_talks=everyone_talks, warnings=[*self.warnings, *assignment.warnings]
        )

    def _find_people(self, recording: Recording, progress: Progress) -> list[Person]:
        if recording.picture is None:
            return []
        frames = frame_count(len(recording.sound))
        sightings = self.tracker.track(recording.picture, frames, progress, recording.warn)
        people = join_people(sightings, frames)
        if self.landmarks is None:
            return people
        progress("Placing landmarks", 0, 0)
        return [replace(person, tracks=list(map(self.landmarks, person.tracks))) for person in people]


def _checked_enrolments(enrol: Any) -> Mapping[str, Any]:
    if enrol is not None and not (isinstance(enrol, Mapping) and all(isinstance(name, str) for name in enrol)):
        raise ConfigError("enrol must map each name to a recording, such as {'Host': 'host.wav'}")
    return enrol or {}


def _checked_streams(streams: Any) -> list[Any]:
    if streams is None:
        return []
    is_list = isinstance(streams, list | tuple) or (is_array(streams) and streams.ndim == 2)
    if not is_list or len(streams) != STREAMS:
        raise ConfigError(f"streams must be a list of {STREAMS} files or arrays, or one array ({STREAMS}, samples)")
    return list(streams)


def _in_memory(clip: Clip) -> tuple[Recording, list[Person]]:
    tracks = [face.span(clip.start, clip.start + clip.frames).starting_at_zero() for face in clip.faces]
    voices = clip.voices or [None] * len(tracks)
    people = [Person([track], voice=voice) for track, voice in zip(tracks, voices, strict=True)]
    return Recording(clip.mixture.astype(np.float32)), people
