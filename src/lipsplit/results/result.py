"""What a pipeline gives back."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipsplit.associate.assignment import Assignment
from lipsplit.enhance.level import Levelled
from lipsplit.media.recording import Recording
from lipsplit.media.wav import write_wav
from lipsplit.progress import Progress, no_progress
from lipsplit.results.diarization import diarize
from lipsplit.results.folder import locked, write_folder
from lipsplit.results.full_band import FullBand, check_sample_rate
from lipsplit.results.names import OTHER
from lipsplit.results.notebook import players_html
from lipsplit.results.page import PAGE_FILE, PREVIEW_FILE, link_downloads, picture_size, write_preview
from lipsplit.results.project import Project, naming, stream_files
from lipsplit.results.saving import FORMAT_VERSION, REST_FILE, Writers, describe_project, small_files, video_files
from lipsplit.results.sounds import Column, MaskedSum, Remainder
from lipsplit.results.tracks import Face, Voice
from lipsplit.results.transcription import Transcriber
from lipsplit.results.turn_files import edited_turn_files
from lipsplit.timeline import spans_of
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, STREAMS, Person, Sound

if TYPE_CHECKING:
    from lipsplit.enhance.chain import Enhancement


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The voices of one recording.

    Attributes:
        streams: (samples, 2) at 16 kHz, as they were separated.
        people: Those who were matched with them, faces first.
        crowded: The (start, end) of each stretch in which more than two people seem to talk at once.
        models: The pipeline's name and the models that it used.
        warnings: What was wrong with the recording, or was left out.
    """

    recording: Recording
    streams: Sound
    people: Sequence[Person]
    project: Project
    crowded: Sequence[tuple[float, float]]
    models: Mapping[str, Any]
    enhancement: Enhancement
    warnings: Sequence[str]
    corrections: Path | None = None

    @classmethod
    def from_assignment(
        cls,
        recording: Recording,
        streams: Sound,
        people: Sequence[Person],
        assignment: Assignment,
        models: Mapping[str, Any],
        enhancement: Enhancement,
        *,
        everyone_talks: bool = False,
        warnings: Sequence[str] = (),
    ) -> Result:
        diarization = diarize(people, assignment, len(recording.sound) / SAMPLE_RATE, everyone_talks)
        spans = [] if assignment.crowded is None else spans_of(assignment.crowded, FRAME_RATE, FRAME_RATE)
        project, crowded = Project(diarization, gain=enhancement.gain), list(map(diarization.times, spans))
        return cls(recording, streams, people, project, crowded, models, enhancement, [*recording.warnings, *warnings])

    @cached_property
    def tracks(self) -> list[Voice]:
        """`faces`, `voices` and `other`, in that order."""
        return list(self.project.tracks(self._streams, SAMPLE_RATE).values())

    @property
    def faces(self) -> list[Face]:
        """One for each person who is seen, from left to right."""
        return [track for track in self.tracks if isinstance(track, Face)]

    @property
    def voices(self) -> list[Voice]:
        """One for each known person who is not seen. With no faces and no enrolments, the two unassigned voices."""
        return [track for track in self.tracks if track.label.startswith("voice")]

    @property
    def other(self) -> Voice | None:
        """Speech that belongs to none of them, if there is any."""
        return next((track for track in self.tracks if track.label == OTHER), None)

    @property
    def assigned(self) -> bool:
        """False if there was no face and no enrolment."""
        return self.project.base.assigned

    def named(self, names: Mapping[str, str]) -> Result:
        """The same with these names, such as {"face1": "Anna"}, for the people, their files and their turns."""
        with naming("the result"):
            return replace(self, project=self.project.named(names))

    def corrected(self, rttm: str | os.PathLike[str]) -> Result:
        """The same, corrected by an edited turns file (RTTM or Audacity's labels) or by the page's file of edits."""
        return replace(self, project=self.project.corrected(Path(rttm)), corrections=Path(rttm))

    def transcribed(
        self,
        model: str | os.PathLike[str] | Transcriber | None = None,
        *,
        language: str | None = None,
        device: str = "auto",
        progress: Progress = no_progress,
    ) -> Result:
        """The same with each track's `words` and `text`, by a Whisper `model`: a hub id or a folder."""
        transcriber = model if isinstance(model, Transcriber) else Transcriber(model, language, device)
        return replace(self, project=transcriber(self.project, self._streams, SAMPLE_RATE, progress))

    def describe(self) -> dict[str, Any]:
        """The contents of `result.json`, but for what depends on how it is saved."""
        recording = self.recording
        return {
            "format_version": FORMAT_VERSION,
            "input": {
                "name": Path(recording.name).name,
                "start": recording.selection.start,
                "seconds": self.project.base.seconds,
                "excerpt": recording.selection.is_excerpt,
                "audio_streams": list(recording.audio_streams),
            },
            "sample_rate": SAMPLE_RATE,
            "models": self.models,
            "warnings": list(self.warnings),
            **describe_project(self.project, self.tracks),
            "crowded": [{"start": start, "end": end} for start, end in self.crowded],
            **self.enhancement.describe(),
        }

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        sample_rate: int | None = None,
        full_band: bool = False,
        video: bool = False,
        page: bool = True,
        request: str | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Writes the result folder. What an earlier run wrote there is replaced, and nothing else is touched.

        Args:
            sample_rate: Of the tracks; by default the source's. At 16000, a mono track is exactly its `audio`.
            full_band: Tracks with the source's channels, which add up to it together with `rest.wav`.
            video: For each person, a copy of the video with only their voice. Implies `full_band`.
            page: `index.html`, and the small copy of the recording that it plays.
            request: Kept in `result.json`, for a caller that wants to recognise its own finished work.
        """
        folder = Path(folder)
        streams, rate, original = self._streams_to_save(sample_rate, full_band or video, progress)
        tracks = list(self.project.tracks(streams, rate).values())
        description: dict[str, Any] = self.describe() | {"sample_rate": rate, "request": request}
        if gains := {track.file: track.sound.gain for track in tracks if isinstance(track.sound, Levelled)}:
            description["enhancement"]["gains"] = gains
        if page:
            description["input"]["size"] = picture_size(self.recording)

        sounds = {track.file: track.sound for track in tracks}
        sounds |= dict(zip(stream_files(self.project), streams, strict=True))
        if full_band or video:
            sounds[REST_FILE] = Remainder(original, MaskedSum(streams, self.project.heard(), rate))
        optional: Writers = video_files(tracks, rate, self.recording) if video else {}
        if page:
            optional[PREVIEW_FILE] = partial(write_preview, recording=self.recording)
        writers: Writers = {file: partial(write_wav, sound=sound, rate=rate) for file, sound in sounds.items()}
        writers |= small_files(self.project, tracks, description, page) | optional
        with locked(folder):
            for path in edited_turn_files(folder):
                if self.corrections and self.corrections.resolve() == path.resolve():
                    del writers[path.name]  # The user's corrections stay as they were typed.
            write_folder(folder, writers, description, self.recording.path, progress, optional=[*optional, PAGE_FILE])
            link_downloads(folder, [track.file for track in tracks if page])

    def _repr_html_(self) -> str:
        return players_html(self.recording, self.tracks, self.warnings)

    def __repr__(self) -> str:
        talks = ", ".join(f"{track.stem} {track.talk_seconds:.1f} s" for track in self.tracks)
        return f"<Result of {Path(self.recording.name).name}: {talks}>"

    @property
    def _streams(self) -> list[Sound]:
        return [Column(self.streams, index) for index in range(STREAMS)]

    def _streams_to_save(
        self, rate: int | None, channels: bool, progress: Progress
    ) -> tuple[Sequence[Sound], int, Sound]:
        """The streams, their rate, and the sound that they are parts of."""
        check_sample_rate(rate)
        if rate == SAMPLE_RATE and not channels:
            return self._streams, rate, self.recording.sound
        original, rate = self.recording.original(rate, mono=not channels)
        keeps_solos = not (self.enhancement.denoised or self.recording.own_microphones)
        full_band = FullBand(original, rate, self.recording.sound, self.streams, self.project.diarization, keeps_solos)
        return full_band.render(progress), rate, original
