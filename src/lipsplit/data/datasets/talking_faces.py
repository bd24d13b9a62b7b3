"""Clips of one talking face, with their sound and landmarks cached so that each is tracked only once."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import safetensors.numpy

from lipsplit.data.corpora.challenge import read_landmarks
from lipsplit.data.datasets.separation_examples import sound_of
from lipsplit.data.preparation import cache_lock, in_workers, report_faults
from lipsplit.data.records import Source
from lipsplit.errors import InputError, LipsplitError
from lipsplit.files import atomic_path, write_json
from lipsplit.progress import Progress, no_progress
from lipsplit.types import Clip, FaceTrack, Floats, FrameSource, frame_count

if TYPE_CHECKING:
    from lipsplit.faces.tracker import FaceTracker

CACHE_VERSION = 1
INDEX_FILE = f"v{CACHE_VERSION}-index.json"
MIN_SEEN_FRAMES = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CachedVoice:
    """A clip's sound, as a `Sound` that is read only when it is asked for."""

    file: Path

    def __len__(self) -> int:
        return len(self[:])

    def __getitem__(self, span: slice) -> Floats:
        return read_cached(self.file)["sound"][span].astype(np.float32)


class TalkingClip(NamedTuple):
    """A video of one face with its voice. `file` is its entry in the cache, named after its content."""

    file: Path
    video: Path
    speaker: str
    frames: int
    seen_frames: int

    @property
    def source(self) -> Source:
        return Source(CachedVoice(self.file), self.speaker, video=self.video)

    def read(self, with_pixels: bool = False) -> Clip:
        arrays = read_cached(self.file)
        source = _frames_of(self.video) if with_pixels else None
        return Clip(arrays["sound"].astype(np.float32), [FaceTrack(arrays["landmarks"], arrays["quality"], 0, source)])


def read_cached(file: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(file)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{file}: is damaged or gone ({error}); delete it, and rerun to make it again") from error


def tracked_clips(
    faces: Sequence[Source],
    folder: Path,
    progress: Progress = no_progress,
    workers: int = 0,
    skip_bad: bool = False,
) -> list[TalkingClip]:
    """Tracks the videos that the cache lacks. Those that show no face are left out, and counted."""
    faults: list[str] = []
    with cache_lock(folder):
        # Spares reading a whole corpus at every start to learn what its files hold.
        index: dict[str, tuple[str, int, int]] = {}
        with suppress(FileNotFoundError):
            index = json.loads((folder / INDEX_FILE).read_bytes())
        speakers = {_video(face): face.speaker for face in faces}
        stamps = {video: _stamp(video) for video in speakers}
        due = [v for v, stamp in stamps.items() if stamp not in index or not (folder / index[stamp][0]).exists()]
        results = in_workers(partial(_tracked, folder), due, workers)
        for done, (video, clip) in enumerate(zip(due, results, strict=True), 1):
            if isinstance(clip, TalkingClip):
                index[stamps[video]] = clip.file.name, clip.frames, clip.seen_frames
            elif isinstance(clip, InputError):
                index.pop(stamps[video], None)
                faults.append(str(clip))
            else:
                raise clip
            progress("Tracking the training faces", done, len(due))
        if len(faults) < len(due):
            write_json(folder / INDEX_FILE, index)
    report_faults(faults, len(stamps), "videos", skip_bad)
    known = ((video, index[stamp]) for video, stamp in stamps.items() if stamp in index)
    return with_faces([TalkingClip(folder / name, video, speakers[video], *counts) for video, (name, *counts) in known])


def dubbed_clips(videos: Sequence[Source], folder: Path, progress: Progress, workers: int) -> list[TalkingClip]:
    """A clip, with a face or not, for each source whose sound is apart from its video."""
    clips = []
    with cache_lock(folder):
        for clip in in_workers(partial(_dubbed, folder), videos, workers):
            if isinstance(clip, LipsplitError):
                raise clip
            clips.append(clip)
            progress("Reading the faces", len(clips), len(videos))
    return clips


def with_faces(clips: Sequence[TalkingClip]) -> list[TalkingClip]:
    if not (usable := [clip for clip in clips if clip.seen_frames >= MIN_SEEN_FRAMES]):
        raise InputError(f"no face was found in any of {len(clips)} videos, such as {clips[0].video}")
    if len(usable) < len(clips):
        log.warning("%d of %d videos show no face and are left out", len(clips) - len(usable), len(clips))
    return usable


def _video(source: Source) -> Path:
    if source.video is None:
        raise InputError(f"{source.path or source.speaker}: has no video of the speaker's face")
    return source.video


def _stamp(path: Path) -> str:
    status = path.stat() if path.exists() else None
    return f"{path.absolute()} {status and status.st_size} {status and status.st_mtime_ns}"


def _tracked(folder: Path, video: Path) -> TalkingClip:
    if not (file := _entry(folder, _content(video))).exists():
        # Imported here, so that a machine that is given the cache trains without PyAV and LiteRT.
        from lipsplit.media.recording import open_recording

        recording = open_recording(video)
        if recording.picture is None:
            raise InputError(f"{video}: has no video stream")
        _store(file, recording.sound[:], _tracker().track_one(recording.picture))
    return _described(file, video)


def _dubbed(folder: Path, source: Source) -> TalkingClip:
    path, sound = _video(source), sound_of(source)[:]
    landmarks = path.with_suffix(".pkl")
    file = _entry(folder, _content(path) + sound.tobytes() + (_content(landmarks) if landmarks.exists() else b""))
    if not file.exists():
        next(_frames_of(path).frames(), None)  # A damaged video fails now, and not in the middle of an epoch.
        _store(file, sound, read_landmarks(landmarks) or _tracker().track_one(_frames_of(path)))
    return _described(file, path, source.speaker)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def _entry(folder: Path, content: bytes) -> Path:
    """By content, so that a corpus can move and a replaced file is tracked again."""
    return folder / f"v{CACHE_VERSION}-{hashlib.sha256(content).hexdigest()[:32]}.safetensors"


def _store(file: Path, sound: Floats, face: FaceTrack) -> None:
    face = face.span(0, frame_count(len(sound)))
    arrays: dict[str, np.ndarray] = {
        "sound": sound.astype(np.float16),
        "landmarks": face.landmarks,
        "quality": face.quality,
    }
    with atomic_path(file) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))


def _described(file: Path, video: Path, speaker: str = "") -> TalkingClip:
    quality = read_cached(file)["quality"]
    return TalkingClip(file, video, speaker, len(quality), int(np.count_nonzero(quality)))


def _frames_of(path: Path) -> FrameSource:
    from lipsplit.media.video import VideoFrames

    return VideoFrames(path)


@cache
def _tracker() -> FaceTracker:
    from lipsplit.faces.tracker import FaceTracker

    return FaceTracker()
