"""The core types: sound, frames, face tracks, people and clips."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lipsplit.errors import InputError

SAMPLE_RATE = 16_000
FRAME_RATE = 25
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
LANDMARKS = 68
STREAMS = 2  # How many voices a separator tells apart at once.

Floats = NDArray[np.float32]
Image = NDArray[np.uint8]  # (height, width, 3), RGB, upright, square pixels


def frame_count(samples: int) -> int:
    """How many video frames cover this many samples."""
    return -(-samples // SAMPLES_PER_FRAME)


def padded_span(values: Floats, start: int, stop: int) -> Floats:
    """`values[start:stop]`, with zeros wherever that reaches outside the array."""
    span = np.zeros((stop - start, *values.shape[1:]), np.float32)
    first, last = max(start, 0), min(stop, len(values))
    if first < last:
        span[first - start : last - start] = values[first:last]
    return span


class FrameSource(Protocol):
    def frames(self, start: int = 0) -> Iterator[Image]:
        """The pictures at 25 fps, from frame `start` to the end."""


@dataclass(frozen=True)
class FramesInMemory:
    images: NDArray[np.uint8]  # (frames, height, width, 3)

    def frames(self, start: int = 0) -> Iterator[Image]:
        return iter(self.images[start:])


@dataclass(frozen=True)
class _LaterFrames:
    source: FrameSource
    skipped: int

    def frames(self, start: int = 0) -> Iterator[Image]:
        return self.source.frames(start + self.skipped)


class Sound(Protocol):
    """Audio that is read a span at a time, samples first, at 16 kHz unless stated. A NumPy array is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class FaceTrack:
    """One face over consecutive frames at 25 fps.

    Attributes:
        landmarks: (frames, 68, 2), x and y in pixels, in the usual 68-point order.
        quality: (frames,), from 0 to 1. Where it is 0 the face is not seen and its landmarks mean nothing.
        start: The frame of `source` that the first entry belongs to.
        source: Where the pixels come from, for votes that need them.
    """

    landmarks: Floats
    quality: Floats
    start: int = 0
    source: FrameSource | None = None

    def __post_init__(self) -> None:
        if self.quality.ndim != 1 or self.landmarks.shape != (len(self.quality), LANDMARKS, 2):
            raise InputError(
                f"a face needs landmarks (frames, {LANDMARKS}, 2) and a quality (frames,), "
                f"not {self.landmarks.shape} and {self.quality.shape}"
            )

    @classmethod
    def from_landmarks(cls, frames: Sequence[Floats | None] | Floats, source: FrameSource | None = None) -> FaceTrack:
        """From one (68, 2) array a frame. The face is unseen where that is `None`, not finite, or a single point."""
        landmarks = np.zeros((len(frames), LANDMARKS, 2), np.float32)
        for index, points in enumerate(frames):
            if points is None:
                continue
            if np.shape(points) != (LANDMARKS, 2):
                raise InputError(f"frame {index} has landmarks of shape {np.shape(points)}, not ({LANDMARKS}, 2)")
            landmarks[index] = points
        seen = np.isfinite(landmarks).all((1, 2)) & (landmarks != landmarks[:, :1]).any(1).all(1)
        landmarks[~seen] = 0
        return cls(landmarks, seen.astype(np.float32), source=source)

    @property
    def stop(self) -> int:
        return self.start + len(self.quality)

    @property
    def boxes(self) -> Floats:
        """(frames, 4): left, top, right and bottom."""
        return np.hstack([self.landmarks.min(1), self.landmarks.max(1)])

    def starting_at_zero(self) -> FaceTrack:
        source = _LaterFrames(self.source, self.start) if self.source and self.start else self.source
        return FaceTrack(self.landmarks, self.quality, 0, source)

    def span(self, start: int, stop: int) -> FaceTrack:
        """The track over exactly these frames, unseen wherever it does not reach."""
        first, last = start - self.start, stop - self.start
        landmarks, quality = padded_span(self.landmarks, first, last), padded_span(self.quality, first, last)
        return FaceTrack(landmarks, quality, start, self.source)


@dataclass(frozen=True, eq=False)
class Person:
    """All that is known of one person.

    Attributes:
        tracks: In order of time and never overlapping. Someone who is only heard has none.
        looks: Descriptors of the face in its longest tracks, (views, 2, width).
        voice: A sample of their speech at 16 kHz.
        name: What the user enrolled them as.
    """

    tracks: Sequence[FaceTrack]
    looks: Floats | None = None
    voice: Floats | None = None
    name: str | None = None

    @property
    def voice_samples(self) -> int:
        return 0 if self.voice is None else len(self.voice)

    def overlaps(self, other: Person) -> bool:
        """Whether the two are ever seen at once."""
        spans = sorted((track.start, track.stop) for track in (*self.tracks, *other.tracks))
        return any(later[0] < earlier[1] for earlier, later in pairwise(spans))

    def frames_seen(self, start: int = 0, stop: float = math.inf) -> int:
        return int(sum(max(min(track.stop, stop) - max(track.start, start), 0) for track in self.tracks))

    def span(self, start: int, stop: int) -> FaceTrack:
        """All that is seen of the person in these frames, as one track."""
        source = self.tracks[0].source if self.tracks else None
        joined = FaceTrack.from_landmarks([], source).span(start, stop)
        for track in self.tracks:
            if track.start < stop and track.stop > start:
                part = track.span(start, stop)
                seen = part.quality > 0
                joined.landmarks[seen], joined.quality[seen] = part.landmarks[seen], part.quality[seen]
        return joined


@dataclass(frozen=True, eq=False)
class Clip:
    """A stretch of a recording in memory. Nothing else reaches inference.

    Attributes:
        mixture: (samples,), mono floats at 16 kHz.
        faces: One track a face.
        start: The video frame at which the mixture begins.
        voices: For each face, a sample of its voice if one is known; or empty.
    """

    mixture: Floats
    faces: Sequence[FaceTrack] = field(default_factory=tuple)
    start: int = 0
    voices: Sequence[Floats | None] = field(default_factory=tuple)

    def __post_init__(self) -> None:
        if self.voices and len(self.voices) != len(self.faces):
            raise InputError(f"a clip with {len(self.faces)} faces cannot have {len(self.voices)} voices")
        if self.mixture.ndim != 1 or not len(self.mixture) or self.mixture.dtype.kind != "f":
            raise InputError(
                f"a mixture needs floats of shape (samples,), not {self.mixture.dtype} {self.mixture.shape}"
            )
        if not np.isfinite(self.mixture).all():
            raise InputError("the mixture has samples that are not finite")

    @property
    def frames(self) -> int:
        return frame_count(len(self.mixture))
