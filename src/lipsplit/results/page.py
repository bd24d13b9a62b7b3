"""`index.html`, the page for looking and listening. It needs no server and no network."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.media.encode import copy_video, encode_video, plays_in_browsers
from lipsplit.media.recording import Recording
from lipsplit.media.video import VideoFrames, held_frames
from lipsplit.results.tracks import Face, Voice
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Image, Person, frame_count

PAGE_FILE, PREVIEW_FILE = "index.html", "preview.mp4"
TEMPLATE = Path(__file__).with_name("page.html")
PREVIEW_SIDE, PREVIEW_CRF = 854, 28
COPIED_BITS_PER_SECOND = 3_000_000
BOX_EVERY_FRAMES = 5


def page_files(
    tracks: Sequence[Voice], recording: Recording, description: Mapping[str, Any]
) -> dict[str, Callable[[Path], object]]:
    """The page plays a copy of the recording, as browsers cannot play every file, and the folder may be moved."""
    picture = recording.picture
    size = next(held_frames(picture, 1)).shape[1::-1] if isinstance(picture, VideoFrames) else None
    content = {
        "title": description["input"]["name"],
        "seconds": description["input"]["seconds"],
        "assigned": description["assigned"],
        "crowded": description["crowded"],
        "preview": PREVIEW_FILE,
        "size": size,
        "boxesPerSecond": FRAME_RATE / BOX_EVERY_FRAMES,
        "tracks": [
            track.describe() | {"label": track.label, "boxes": _boxes(track.person) if isinstance(track, Face) else []}
            for track in tracks
        ],
    }
    # Nothing that a file or a person is called can end the script element.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    html = TEMPLATE.read_text(encoding="utf-8").replace('"RESULT"', data)
    return {
        PREVIEW_FILE: partial(_write_preview, recording=recording),
        PAGE_FILE: lambda path: path.write_text(html, encoding="utf-8"),
    }


def _write_preview(path: Path, recording: Recording) -> None:
    images: Iterable[Image] = ()
    if isinstance(picture := recording.picture, VideoFrames):
        if not recording.selection.is_excerpt and plays_in_browsers(picture.source, COPIED_BITS_PER_SECOND):
            return copy_video(path, picture.source, recording.sound, SAMPLE_RATE)
        small = VideoFrames(picture.source, picture.start_seconds, PREVIEW_SIDE)
        images = held_frames(small, frame_count(len(recording.sound)))
    encode_video(path, images, recording.sound, crf=PREVIEW_CRF)


def _boxes(person: Person) -> list[dict[str, Any]]:
    """For each track, when it starts and ends, and a box every few frames."""
    return [
        {
            "start": track.start / FRAME_RATE,
            "end": track.stop / FRAME_RATE,
            "boxes": np.round(track.boxes[::BOX_EVERY_FRAMES]).astype(int).tolist(),
        }
        for track in person.tracks
    ]
