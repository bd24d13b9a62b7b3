"""Recording, to streams, to owners, to result."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lipsplit.associate.evidence import Vote
from lipsplit.associate.people import assign_people
from lipsplit.associate.rules import Rules
from lipsplit.associate.talkers import assign_talkers
from lipsplit.faces.people import join_people
from lipsplit.faces.tracker import FaceTracker
from lipsplit.media.container import Source
from lipsplit.media.recording import Recording, open_recording
from lipsplit.pipeline.result import Result, assigned_result, unassigned_result
from lipsplit.pipeline.settings import PipelineSettings
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.types import Clip, Person, frame_count

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipeline:
    """Separates by ear, and only then looks at the faces. `lipsplit.load` makes one."""

    separator: WindowedSeparator
    votes: Sequence[Vote]
    rules: Rules
    models: Mapping[str, Any]
    settings: PipelineSettings

    @cached_property
    def fingerprint(self) -> str:
        """Equal for pipelines with the same weights and settings, wherever those are kept."""
        settings = asdict(self.settings) | {"separator": None, "rules": asdict(self.rules)}
        for vote in settings["votes"].values():
            del vote["weights"]
        digests = [model["sha256"] for model in self.models.values() if isinstance(model, Mapping)]
        return hashlib.sha256(json.dumps([settings, digests], sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def tracker(self) -> FaceTracker:
        return FaceTracker()

    def separate(self, source: Source | Clip, *, progress: Progress = no_progress) -> Result:
        """One voice for each person in a video, given as a path or a binary file, or for each face of a `Clip`."""
        if isinstance(source, Clip):
            recording, people = _in_memory(source)
        else:
            recording = open_recording(source)
            people = self._find_people(recording, progress)
        (streams,) = self.separator.separate([recording.sound], progress)
        if not people:
            return unassigned_result(recording, streams, self.models)
        ownership = assign_people(recording.sound, streams, people, self.votes, self.rules, progress)
        return assigned_result(recording, streams, people, ownership, self.rules, self.models)

    def separate_talkers(self, clips: Sequence[Clip]) -> list[Result]:
        """For clips in which every face talks, as in the challenge. They share batches, and nothing else."""
        results = []
        for clip, streams in zip(clips, self.separator.separate([c.mixture for c in clips], pad=True), strict=True):
            recording, people = _in_memory(clip)
            ownership = assign_talkers(clip, streams, self.votes, self.rules)
            results.append(assigned_result(recording, streams, people, ownership, self.rules, self.models, True))
        return results

    def _find_people(self, recording: Recording, progress: Progress) -> list[Person]:
        if recording.picture is None:
            return []
        frames = frame_count(len(recording.sound))
        return join_people(self.tracker.track(recording.picture, frames, progress), frames)


def _in_memory(clip: Clip) -> tuple[Recording, list[Person]]:
    tracks = (face.span(clip.start, clip.start + clip.frames) for face in clip.faces)
    people = [Person([replace(track, start=0)]) for track in tracks]
    return Recording("<clip>", clip.mixture.astype(np.float32), None), people
