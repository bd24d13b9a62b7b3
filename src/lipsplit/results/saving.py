"""Which files a result is saved as, and what writes each."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lipsplit.errors import InputError
from lipsplit.media.container import Source
from lipsplit.media.encode import copy_video, encode_video, suffix_for_copy
from lipsplit.media.recording import Recording
from lipsplit.media.video import held_frames
from lipsplit.results.corrections import turn_lines
from lipsplit.results.names import OTHER
from lipsplit.results.page import PAGE_FILE, page_html
from lipsplit.results.project import PROJECT_FILE, Project, write_project
from lipsplit.results.subtitles import subtitle_files
from lipsplit.results.tracks import Face, Voice
from lipsplit.results.turn_files import LABELS_FILE, RTTM_FILE, labels_text, rttm_text
from lipsplit.types import frame_count

FORMAT_VERSION = 1
REST_FILE = "rest.wav"

type Writers = dict[str, Callable[[Path], object]]


def describe_project(project: Project, tracks: Sequence[Voice]) -> dict[str, Any]:
    """The keys of `result.json` that a correction can change."""
    other = next((track for track in tracks if track.label == OTHER), None)
    description = {
        "assigned": project.diarization.assigned,
        "corrected": project.is_corrected,
        "faces": [track.describe() for track in tracks if isinstance(track, Face)],
        "voices": [track.describe() for track in tracks if not isinstance(track, Face) and track is not other],
        "other": other.describe() if other else None,
    }
    if transcript := project.transcript:
        description["transcript"] = {"model": transcript.model, "language": transcript.language}
    return description


def small_files(project: Project, tracks: Sequence[Voice], description: Mapping[str, Any], page: bool) -> Writers:
    """The project, the turns, the subtitles and the page: all that is written anew after each correction."""
    lines = turn_lines(project.diarization)
    texts = {RTTM_FILE: rttm_text(Path(description["input"]["name"]).stem, lines), LABELS_FILE: labels_text(lines)}
    if project.transcript:
        texts |= subtitle_files(tracks, project.diarization.seconds)
    if page:
        texts[PAGE_FILE] = page_html(project, tracks, description)
    writers: Writers = {PROJECT_FILE: partial(write_project, project=project)}
    return writers | {name: partial(_write_text, text=text) for name, text in texts.items()}


def video_files(tracks: Sequence[Voice], rate: int, recording: Recording) -> Writers:
    """An excerpt seldom starts on a key frame, so its picture is encoded again."""
    source, picture, frames = recording.source, recording.picture, frame_count(len(recording.sound))
    if source is None or picture is None:
        raise InputError(f"{recording.name}: has no picture, so no videos can be made of it")
    if not recording.selection.is_excerpt and (suffix := suffix_for_copy(source)):
        return copied_videos(tracks, rate, source, suffix)

    def encode(path: Path, track: Voice) -> None:
        encode_video(path, held_frames(picture, frames), track.sound, rate, title=track.name or "")

    return {f"{track.stem}.mp4": partial(encode, track=track) for track in tracks if track.label != OTHER}


def copied_videos(tracks: Sequence[Voice], rate: int, source: Source, suffix: str) -> Writers:
    return {
        track.stem + suffix: partial(copy_video, source=source, sound=track.sound, rate=rate, title=track.name or "")
        for track in tracks
        if track.label != OTHER
    }


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="replace")
