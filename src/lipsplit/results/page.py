"""`index.html`, the page for listening and correcting. It needs no server and no network."""

import base64
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.associate.assignment import PAUSE_IN_A_TURN_FRAMES, shortest_turn
from lipsplit.media.encode import copy_video, encode_video, plays_in_browsers
from lipsplit.media.recording import Recording
from lipsplit.media.video import VideoFrames, held_frames
from lipsplit.results.diarization import (
    BOX_EVERY_FRAMES,
    DOUBT_BRIDGE_FRAMES,
    DOUBTFUL_BELOW,
    SHORTEST_DOUBT_FRAMES,
)
from lipsplit.results.project import Project, stream_files
from lipsplit.results.tracks import Face, Voice
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Image, frame_count

PAGE_FILE, PREVIEW_FILE = "index.html", "preview.mp4"
SOURCES = Path(__file__).with_name("web")
PREVIEW_SIDE, PREVIEW_CRF = 854, 28
COPIED_BITS_PER_SECOND = 3_000_000


def page_html(project: Project, tracks: Sequence[Voice], description: Mapping[str, Any]) -> str:
    """One file, with the style, the scripts and the result in it. A page on disk may not import modules from disk."""
    modules = {
        f"lipsplit/{path.name}": "data:text/javascript;base64," + base64.b64encode(path.read_bytes()).decode()
        for path in sorted(SOURCES.glob("*.js"))
    }
    parts = {
        "style": (SOURCES / "style.css").read_text(encoding="utf-8"),
        "modules": json.dumps({"imports": modules}, indent=1),
        # Nothing that a file or a person is called can end the script element.
        "result": json.dumps(_content(project, tracks, description), separators=(",", ":")).replace("<", "\\u003c"),
    }
    template = (SOURCES / "index.html").read_text(encoding="utf-8")
    return re.sub(r"/\*inline (\w+)\*/", lambda place: parts[place[1]], template)


def picture_size(recording: Recording) -> list[int] | None:
    """The width and height of the upright picture, in whose pixels the boxes are."""
    if not isinstance(recording.picture, VideoFrames):
        return None
    return list(next(held_frames(recording.picture, 1)).shape[1::-1])


def write_preview(path: Path, recording: Recording) -> None:
    """The page plays a copy of the recording, as browsers cannot play every file, and the folder may be moved."""
    images: Iterable[Image] = ()
    if isinstance(picture := recording.picture, VideoFrames):
        if not recording.selection.is_excerpt and plays_in_browsers(picture.source, COPIED_BITS_PER_SECOND):
            return copy_video(path, picture.source, recording.sound, SAMPLE_RATE)
        small = VideoFrames(picture.source, picture.start_seconds, PREVIEW_SIDE)
        images = held_frames(small, frame_count(len(recording.sound)))
    encode_video(path, images, recording.sound, crf=PREVIEW_CRF)


def link_downloads(folder: Path, files: Iterable[str]) -> None:
    """Gives each of these tracks, and no earlier one, a hidden hard link: `.face1.wav.` for `face1.wav`.

    From a page on disk, Chromium plays a WAV file whatever its link says. It saves one of an unknown type, and drops
    the dots at both ends of the name. Where there can be no such link, the page links to the track itself.
    """
    for stale in folder.glob(".*.wav."):
        stale.unlink()
    for file in files if os.name == "posix" else ():
        with suppress(OSError):
            (folder / f".{file}.").hardlink_to(folder / file)


def _content(project: Project, tracks: Sequence[Voice], description: Mapping[str, Any]) -> dict[str, Any]:
    """The page gets the diarization before its edits, and applies them itself, so that it can undo them."""
    base = project.base
    doubtful = (base.confidence < DOUBTFUL_BELOW) & base.assigned
    per_frame = {"owners": base.owners, "talking": base.talking, "doubtful": doubtful, "edited": base.edited}
    words = project.transcript.words if project.transcript else ()
    return {
        "id": project.id,
        "input": description["input"],
        "assigned": base.assigned,
        "crowded": description["crowded"],
        "warnings": description.get("warnings", []),
        "preview": PREVIEW_FILE,
        "streams": stream_files(project),
        "frames": base.frames,
        "rules": {
            "frameRate": FRAME_RATE,
            "boxEvery": BOX_EVERY_FRAMES,
            "turn": {"bridge": PAUSE_IN_A_TURN_FRAMES, "shortest": shortest_turn(base.frames)},
            "doubt": {"bridge": DOUBT_BRIDGE_FRAMES, "shortest": SHORTEST_DOUBT_FRAMES},
        },
        "speakers": [
            {"owner": owner, "label": speaker.label, "name": speaker.name, "boxes": list(map(vars, speaker.boxes))}
            for owner, speaker in base.speakers.items()
        ],
        "runs": {name: list(map(_run_lengths, values)) for name, values in per_frame.items()},
        "edits": [edit.model_dump(exclude_defaults=True) for edit in project.edits],
        "tracks": {
            track.label: {
                "file": track.file,
                "confidence": track.confidence if isinstance(track, Face) else None,
                "whySilent": track.summary if track.silent else None,
            }
            for track in tracks
        },
        "words": [[word.text, word.start, word.end, word.stream, word.frame] for word in words],
    }


def _run_lengths(values: np.ndarray) -> list[int]:
    """A value, how often it repeats, the next value, and so on."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return np.column_stack([values[starts], np.diff(starts, append=len(values))]).ravel().tolist()
