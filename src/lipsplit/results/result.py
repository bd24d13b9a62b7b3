"""What a pipeline gives back."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lipsplit.associate.assignment import NOBODY
from lipsplit.progress import Progress, no_progress
from lipsplit.results.folder import own_files, write_folder
from lipsplit.results.outcome import Outcome
from lipsplit.results.rttm import RTTM_FILE
from lipsplit.results.saving import result_files
from lipsplit.results.tracks import Face, Voice
from lipsplit.types import SAMPLE_RATE

FORMAT_VERSION = 1


class Result:
    """The voices of one recording.

    Attributes:
        faces: One for each person who is seen, from left to right.
        voices: One for each enrolled person who is not. With no faces and no enrolments, the two unassigned voices.
        other: Speech that belongs to none of them, if there is any.
        crowded: The (start, end) of each stretch in which more than two people seem to talk at once.
        models: The pipeline's name and the models that it used.
    """

    def __init__(self, outcome: Outcome, models: Mapping[str, Any], corrections: Path | None = None) -> None:
        self._outcome, self._corrections, self.models = outcome, corrections, models
        voices = {owner: outcome.voice(owner) for owner in outcome.labels()}
        other = voices.pop(NOBODY)
        self.faces = [voice for voice in voices.values() if isinstance(voice, Face)]
        self.voices = [voice for voice in voices.values() if not isinstance(voice, Face)]
        self.other = other if other.turns else None
        self.crowded = outcome.crowded()
        self.assigned = bool(outcome.people)
        self.recording = outcome.recording

    @property
    def tracks(self) -> list[Voice]:
        return [*self.faces, *self.voices, *([self.other] if self.other else [])]

    def corrected(self, rttm: str | os.PathLike[str]) -> Result:
        """The same recording, with its speech given out as an edited `turns.rttm` says."""
        return Result(self._outcome.corrected(Path(rttm)), self.models, Path(rttm))

    def describe(self) -> dict[str, Any]:
        """The contents of `result.json`, but for what depends on how it is saved."""
        selection = self.recording.selection
        return {
            "format_version": FORMAT_VERSION,
            "input": {
                "name": Path(self.recording.name).name,
                "start": selection.start,
                "seconds": self._outcome.seconds,
            },
            "sample_rate": SAMPLE_RATE,
            "models": self.models,
            "assigned": self.assigned,
            "corrected": self._corrections is not None,
            "faces": [face.describe() for face in self.faces],
            "voices": [voice.describe() for voice in self.voices],
            "other": self.other.describe() if self.other else None,
            "crowded": [{"start": start, "end": end} for start, end in self.crowded],
        } | self._outcome.enhancement.describe()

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
        folder, description = Path(folder), self.describe() | {"request": request}
        writers = result_files(self.tracks, self._outcome, description, full_band=full_band, video=video, page=page)
        in_place = self._corrections and self._corrections.resolve() == (folder / RTTM_FILE).resolve()
        if in_place and RTTM_FILE not in own_files(folder):
            del writers[RTTM_FILE]  # The user's corrections stay as they were typed.
        write_folder(folder, writers, description, Path(self.recording.name), progress)
