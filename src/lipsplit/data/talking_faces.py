"""Corpora of one talking face a clip, in LRS3's layout: `<root>/<subset>/<speaker>/<clip>.mp4`."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from lipsplit.errors import InputError
from lipsplit.files import atomic_path
from lipsplit.progress import Progress, no_progress
from lipsplit.types import Clip, FaceTrack, frame_count

if TYPE_CHECKING:
    from lipsplit.faces.tracker import FaceTracker

CACHE_VERSION = 1
MIN_SEEN_FRAMES = 10

log = logging.getLogger(__name__)


def list_videos(root: Path, subsets: Sequence[str], how_to_get: str) -> list[Path]:
    videos = [path for subset in subsets for path in sorted((root / subset).glob("[!.]*/[!.]*.[mM][pP]4"))]
    if not videos:
        looked_for = root.absolute() / subsets[0] / "SPEAKER" / "CLIP.mp4"
        raise InputError(f"{looked_for}: no training videos here. {how_to_get}")
    return videos


@dataclass(frozen=True)
class TrackedClips:
    """Clips with their sound and landmarks, read from a cache so that training decodes no video."""

    files: Sequence[Path]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Clip:
        arrays = safetensors.numpy.load_file(self.files[index])
        return Clip(arrays["sound"].astype(np.float32), [FaceTrack(arrays["landmarks"], arrays["quality"])])


def tracked_clips(videos: Sequence[Path], cache_folder: Path, progress: Progress = no_progress) -> TrackedClips:
    """Tracks the videos that the cache lacks. Those that show no face are left out, and counted."""
    files = []
    for done, video in enumerate(videos):
        progress("Tracking the training faces", done, len(videos))
        file = cache_folder / f"{_cache_key(video)}.safetensors"
        if not file.exists():
            _track(video, file)
        with safetensors.safe_open(file, "np") as arrays:
            if np.count_nonzero(arrays.get_tensor("quality")) >= MIN_SEEN_FRAMES:
                files.append(file)
    if not files:
        raise InputError(f"{videos[0].parents[1]}: no face was found in any of {len(videos)} videos")
    if len(files) < len(videos):
        log.warning("%d of %d videos show no face and are left out", len(videos) - len(files), len(videos))
    return TrackedClips(files)


def _cache_key(video: Path) -> str:
    """By content, so that a corpus can move and a replaced file is tracked again."""
    with video.open("rb") as file:
        return f"v{CACHE_VERSION}-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"


@cache
def _tracker() -> "FaceTracker":
    from lipsplit.faces.tracker import FaceTracker

    return FaceTracker()


def _track(video: Path, file: Path) -> None:
    # Imported here, so that a machine that is given the cache trains without PyAV and LiteRT.
    from lipsplit.media.recording import open_recording

    recording = open_recording(video)
    if recording.picture is None:
        raise InputError(f"{video}: has no video stream")
    face = _tracker().track_one(recording.picture).span(0, frame_count(len(recording.sound)))
    arrays = {"sound": recording.sound[:].astype(np.float16), "landmarks": face.landmarks, "quality": face.quality}
    with atomic_path(file) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))
