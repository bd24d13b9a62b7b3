"""All that a result keeps, beside the sound of its streams, so that it can be corrected without separating again."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from lipsplit.associate.assignment import NOBODY
from lipsplit.enhance.level import CappedGain, GainRule, Levelled
from lipsplit.enhance.loudness import LoudnessGain
from lipsplit.errors import ConfigError, InputError, first_line
from lipsplit.files import read_text
from lipsplit.results.corrections import follow_turns
from lipsplit.results.diarization import Diarization, Mask, Speaker
from lipsplit.results.edits import Edit, apply_edit
from lipsplit.results.sounds import MaskedSum
from lipsplit.results.tracks import Voice, Word, track_of
from lipsplit.results.turn_files import read_turns
from lipsplit.settings import Settings, validate
from lipsplit.types import Sound

PROJECT_FILE, PROJECT_VERSION = "project.npz", 1
ARRAYS = "owners", "first_owners", "talking", "confidence", "edited"

log = logging.getLogger(__name__)


class EditsFile(Settings):
    """What the page saves: every edit of the result with this `id`, those that were applied before included."""

    format_version: Literal[1]
    id: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Transcript:
    """Everyone's words, and the `model` and `language` that they were asked of."""

    model: str
    language: str | None
    words: Sequence[Word]


@dataclass(frozen=True, eq=False)
class Project:
    """A diarization and the page's edits of it, which are kept apart so that they can be undone even once applied.

    Attributes:
        gain: The rule that gives each track its level.
        followed_turns: Whether a turns file went into `base`.
    """

    base: Diarization
    edits: tuple[Edit, ...] = ()
    transcript: Transcript | None = None
    gain: GainRule | None = None
    followed_turns: bool = False

    @cached_property
    def diarization(self) -> Diarization:
        return reduce(apply_edit, self.edits, self.base)

    @cached_property
    def id(self) -> str:
        """A digest of what edits refer to."""
        labels = " ".join(speaker.label for speaker in self.base.speakers.values())
        return hashlib.sha256(self.base.owners.tobytes() + self.base.talking.tobytes() + labels.encode()).hexdigest()[
            :16
        ]

    @property
    def is_corrected(self) -> bool:
        return self.followed_turns or any(edit.kind != "rename" for edit in self.edits)

    def named(self, names: Mapping[str, str]) -> Project:
        """Names go into the base where they can, so that edits from a page that was opened earlier keep them."""
        base, edits = self.base, self.edits
        for who, name in names.items():
            label = self.diarization.speakers[self.diarization.owner_of(who)].label
            edits = tuple(edit for edit in edits if (edit.kind, edit.speaker) != ("rename", label))
            if (owner := base.find(label)) is None:
                edits += (Edit(kind="rename", speaker=label, to=name),)
            else:
                base = base.with_speaker(owner, base.speakers[owner].called(name))
        return replace(self, base=base, edits=edits)

    def corrected(self, path: Path) -> Project:
        """With the page's edits from a JSON file, or with the turns of any other."""
        if path.suffix.lower() != ".json":
            lines, skipped = read_turns(path)
            for message in skipped:
                log.warning("%s", message)
            with naming(path):
                return replace(self, base=follow_turns(self.diarization, lines), edits=(), followed_turns=True)
        saved = read_edits(path)
        if saved.id != self.id:
            raise InputError(
                f"{path}: holds the edits of another result, or of this one before a turns file changed it; "
                "reload the page"
            )
        with naming(path):
            reduce(apply_edit, saved.edits, self.base)
        return replace(self, edits=saved.edits)

    def mask(self, owner: int) -> Mask:
        """(streams, frames): what the owner's track holds."""
        return (self.diarization.owners == owner) & self.diarization.is_heard(owner)

    def heard(self) -> Mask:
        """(streams, frames): what any track holds."""
        return np.logical_or.reduce([self.mask(owner) for owner in self.diarization.speakers])

    def tracks(self, streams: Sequence[Sound], rate: int) -> dict[int, Voice]:
        """By owner, with their sound made of these streams. "other" has a track only if it has turns."""
        diarization, tracks = self.diarization, {}
        for owner in diarization.speakers:
            talks = bool(diarization.turns(owner))
            sound: Sound = MaskedSum(streams, self.mask(owner), rate)
            # A spare stream holds only what leaked, which must not be raised to the level of speech.
            if self.gain and (talks or diarization.everyone_talks):
                sound = Levelled(sound, self.gain, rate)
            if talks or owner != NOBODY:
                tracks[owner] = track_of(diarization, owner, sound, self.transcript.words if self.transcript else ())
        return tracks


class _Stored(BaseModel):
    """All of a project but its arrays."""

    model_config = ConfigDict(defer_build=True)

    speakers: dict[int, Speaker]
    seconds: float
    assigned: bool
    everyone_talks: bool
    edits: tuple[Edit, ...]
    transcript: Transcript | None
    gain: LoudnessGain | CappedGain | None
    followed_turns: bool


def stream_files(project: Project) -> list[str]:
    """They are WAV files, so that the page can play an edit at once. Their suffix keeps them apart from the tracks."""
    return [f"stream{number}.wave" for number in range(1, len(project.base.owners) + 1)]


def write_project(path: Path, project: Project) -> None:
    values = {field.name: getattr(part, field.name) for part in (project.base, project) for field in fields(part)}
    text = _Stored.model_validate(values).model_dump_json()
    arrays = {name: values[name] for name in ARRAYS}
    np.savez_compressed(path, format_version=PROJECT_VERSION, json=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_project(path: Path) -> Project:
    try:
        with np.load(path, allow_pickle=False) as file:
            if file["format_version"] > PROJECT_VERSION:
                raise InputError(f"{path}: was written by a later lipsplit; upgrade to correct it")
            stored, arrays = _Stored.model_validate_json(file["json"].tobytes()), {name: file[name] for name in ARRAYS}
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: is needed for corrections, and cannot be read ({first_line(error)})") from error
    base = Diarization(
        stored.speakers,
        **arrays,
        seconds=stored.seconds,
        assigned=stored.assigned,
        everyone_talks=stored.everyone_talks,
    )
    return Project(base, stored.edits, stored.transcript, stored.gain, stored.followed_turns)


def read_edits(path: Path) -> EditsFile:
    try:
        return validate(EditsFile, json.loads(read_text(path)))
    except (json.JSONDecodeError, ConfigError) as error:
        raise InputError(f"{path}: is not a file of edits that the page saved ({first_line(error)})") from error


@contextmanager
def naming(culprit: str | Path) -> Iterator[None]:
    """Puts the file or option before the message of an error that it caused."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from error
