"""Chunks of a minute, in which a recording is decoded so that time and memory grow only as its length does."""

from dataclasses import dataclass

from lipsplit.timeline import equal_spans
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME

CHUNK_FRAMES, CONTEXT_FRAMES = 60 * FRAME_RATE, 10 * FRAME_RATE


@dataclass(frozen=True)
class Chunk:
    """Frames that are decoded together. Only `kept` of them count; the rest are context."""

    frames: slice
    kept: slice

    @property
    def samples(self) -> slice:
        return slice(self.frames.start * SAMPLES_PER_FRAME, self.frames.stop * SAMPLES_PER_FRAME)

    @property
    def kept_within(self) -> slice:
        return slice(self.kept.start - self.frames.start, self.kept.stop - self.frames.start)


def chunks(frames: int) -> list[Chunk]:
    return [
        Chunk(slice(max(start - CONTEXT_FRAMES, 0), min(stop + CONTEXT_FRAMES, frames)), slice(start, stop))
        for start, stop in equal_spans(frames, CHUNK_FRAMES)
    ]
