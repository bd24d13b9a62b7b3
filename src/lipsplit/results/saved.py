"""Correcting a result folder in place, from what it stores. It needs neither the recording nor any model."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.associate.assignment import NOBODY
from lipsplit.enhance.level import Levelled
from lipsplit.errors import InputError
from lipsplit.files import writing_to
from lipsplit.media.encode import FORMATS
from lipsplit.media.wav import write_wav
from lipsplit.progress import Progress, no_progress
from lipsplit.results.diarization import DOUBTFUL_BELOW, Appearance, Diarization, Speaker
from lipsplit.results.folder import RESULT_FILE, locked, read_description, write_folder
from lipsplit.results.page import PREVIEW_FILE, link_downloads
from lipsplit.results.project import PROJECT_FILE, Project, naming, read_project, stream_files
from lipsplit.results.saving import FORMAT_VERSION, REST_FILE, Writers, copied_videos, describe_project, small_files
from lipsplit.results.sounds import MaskedSum, Remainder, WavSound
from lipsplit.results.tracks import Voice
from lipsplit.results.transcription import Transcriber
from lipsplit.results.turn_files import edited_turn_files
from lipsplit.types import SAMPLE_RATE, Sound, frame_count

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedResult:
    """What a result folder holds."""

    folder: Path
    description: Mapping[str, Any]
    project: Project
    streams: list[Sound]

    @property
    def rate(self) -> int:
        return self.description["sample_rate"]

    def has(self, name: str) -> bool:
        return name in self.description["files"] and (self.folder / name).is_file()


def correct(
    folder: str | os.PathLike[str],
    corrections: str | os.PathLike[str] | None = None,
    *,
    names: Mapping[str, str] | None = None,
    transcriber: Transcriber | None = None,
    progress: Progress = no_progress,
) -> list[Voice]:
    """Corrects a saved result, and gives its tracks. Only the files that change are written again.

    Args:
        corrections: The page's file of edits, or a turns file. By default, the folder's own if it was edited.
        names: Such as {"face1": "Anna"}.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; give the one that `lipsplit separate` wrote")
    with locked(folder):
        saved, typed = open_saved(folder), edited_turn_files(folder)
        if corrections is None and len(typed) > 1:
            raise InputError(f"{folder}: both {typed[0].name} and {typed[1].name} were edited; name the one to follow")
        path = next(iter(typed), None) if corrections is None else Path(corrections)
        if path is None and not names and transcriber is None:
            raise InputError(f"{folder}: its turns files are as they were written, and no other correction was given")
        project = saved.project if path is None else saved.project.corrected(path)
        with naming(folder):
            project = project.named(names or {})
        if transcriber is not None:
            project = transcriber(project, saved.streams, saved.rate, progress)
        with _set_aside(typed, followed=path):
            return _rewrite(saved, project, progress)


def open_saved(folder: Path) -> SavedResult:
    description = read_description(folder)
    if description is None or "request" not in description:
        raise InputError(f"{folder}: has no {RESULT_FILE} that `lipsplit separate` wrote")
    if description["format_version"] != FORMAT_VERSION:
        raise InputError(f"{folder}: was written by a later lipsplit; upgrade to correct it")
    if PROJECT_FILE in description["files"]:
        project = read_project(folder / PROJECT_FILE)
        files = stream_files(project)
    else:
        project, files = _from_tracks(description)
    streams: list[Sound] = [WavSound(folder / file) for file in files]
    samples = project.base.seconds * description["sample_rate"]
    for file, stream in zip(files, streams, strict=True):
        if abs(len(stream) - samples) > description["sample_rate"] / 25 or len(stream) != len(streams[0]):
            raise InputError(f"{folder / file}: is needed for corrections, and is not as it was written")
    return SavedResult(folder, description, project, streams)


def _from_tracks(description: Mapping[str, Any]) -> tuple[Project, list[str]]:
    """A result from before there were projects, and its streams' files: each of its tracks serves as one."""
    entries = dict(enumerate([*description["faces"], *description["voices"]]))
    entries |= {NOBODY: description["other"]} if description["other"] else {}
    speakers = {
        owner: Speaker(
            Path(entry["file"]).stem,
            entry["name"],
            seen=[Appearance(seen["start"], seen["end"], tuple(seen["box"])) for seen in entry.get("seen", ())],
            votes=entry.get("votes", {}),
            lag_frames=entry.get("lag_frames", 0),
        )
        for owner, entry in entries.items()
    }
    seconds = description["input"]["seconds"]
    owners = np.array(list(entries), np.int16)[:, None].repeat(frame_count(round(seconds * SAMPLE_RATE)), axis=1)
    diarization = Diarization(
        speakers | {NOBODY: Speaker("other")},
        owners,
        first_owners=owners,
        talking=np.zeros(owners.shape, bool),
        confidence=np.ones(owners.shape, np.float32),
        edited=np.zeros(owners.shape, bool),
        seconds=seconds,
        assigned=description["assigned"],
    )
    for stream, entry in enumerate(entries.values()):
        # A turn's confidence is a mean, so outside its doubtful spans it is at least the threshold.
        for turns, least in ((entry["talks"], DOUBTFUL_BELOW), (entry["doubtful"], 0)):
            for turn in turns:
                frames = slice(*diarization.span(turn["start"], turn["end"]))
                diarization.talking[stream, frames] = True
                diarization.confidence[stream, frames] = max(turn["confidence"] or 0, least)
    files = [Path(entry["file"]).name for entry in entries.values()]
    return Project(diarization, followed_turns=description["corrected"]), files


def _rewrite(saved: SavedResult, project: Project, progress: Progress) -> list[Voice]:
    before, rate, page = saved.project, saved.rate, saved.has(PREVIEW_FILE)
    earlier, tracks = before.tracks(saved.streams, rate), project.tracks(saved.streams, rate)
    changed = [
        track
        for owner, track in tracks.items()
        if owner not in earlier
        or (earlier[owner].stem, earlier[owner].name) != (track.stem, track.name)
        or not np.array_equal(before.mask(owner), project.mask(owner))
    ]
    sounds = {track.file: track.sound for track in tracks.values()}
    sounds |= dict(zip(stream_files(project), saved.streams, strict=True))
    stale = {track.file for track in changed}
    if saved.has(REST_FILE):
        newly_heard = project.heard().astype(np.int8) - before.heard()
        sounds[REST_FILE] = Remainder(WavSound(saved.folder / REST_FILE), MaskedSum(saved.streams, newly_heard, rate))
        stale |= {REST_FILE} if newly_heard.any() else set()
    writers: Writers = {file: partial(write_wav, sound=sound, rate=rate) for file, sound in sounds.items()}
    videos = (track.stem + suffix for track in earlier.values() for suffix in FORMATS)
    if video := next(filter(saved.has, videos), None):
        suffix = Path(video).suffix
        writers |= copied_videos(list(tracks.values()), rate, saved.folder / video, suffix)
        stale |= {track.stem + suffix for track in changed}
    kept = [name for name in (*writers, PREVIEW_FILE) if saved.has(name) and name not in stale]
    writers = {name: write for name, write in writers.items() if name not in kept}

    description = {**saved.description, **describe_project(project, list(tracks.values()))}
    if gains := description.get("enhancement", {}).get("gains"):
        description["enhancement"] = description["enhancement"] | {"gains": _gains(tracks, earlier, gains, kept)}
    writers |= small_files(project, list(tracks.values()), description, page)
    write_folder(saved.folder, writers, description, None, progress, kept=kept)
    link_downloads(saved.folder, [track.file for track in tracks.values() if page])
    return list(tracks.values())


def _gains(
    tracks: Mapping[int, Voice], earlier: Mapping[int, Voice], gains: Mapping[str, float], kept: Sequence[str]
) -> dict[str, float]:
    """Only the tracks that are written again are measured again."""
    found = {}
    for owner, track in tracks.items():
        if isinstance(track.sound, Levelled) and track.file not in kept:
            found[track.file] = track.sound.gain
        elif owner in earlier and earlier[owner].file in gains and not track.silent:
            found[track.file] = gains[earlier[owner].file]
    return found


@contextmanager
def _set_aside(typed: Sequence[Path], followed: Path | None) -> Iterator[None]:
    """The user's turns files make way for those of the corrected result, and come back if that is not written."""
    places = {}
    try:
        for path in typed:
            names = (path.with_stem(f"{path.stem}.yours{number}") for number in count(1))
            was_followed = followed is not None and followed.resolve() == path.resolve()
            with writing_to(path):
                places[path] = path.rename(next(name for name in names if not os.path.lexists(name))), was_followed
        yield
    except BaseException:
        for path, (place, _) in places.items():
            if not path.exists():
                place.rename(path)
        raise
    for path, (place, was_followed) in places.items():
        if was_followed:
            log.info("Followed %s, which is kept as %s", path, place.name)
        else:
            log.warning("%s was edited too, but not followed; it is kept as %s", path, place.name)
