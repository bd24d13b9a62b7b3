"""Decoding a file's picture at 25 fps, upright, on the file's own timeline."""

from collections.abc import Iterator
from contextlib import suppress

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from lipsplit.errors import InputError
from lipsplit.media.container import (
    MAX_SIDE,
    Source,
    check_length,
    open_container,
    origin_seconds,
    source_name,
    start_seconds,
    video_stream,
)
from lipsplit.types import FRAME_RATE, FrameSource, Image

FORMATS_WITH_AN_INDEX = {"mov", "matroska"}


class VideoFrames:
    """A `FrameSource` over a file. A picture that lasts several frames is yielded as the same array each time."""

    def __init__(self, source: Source, start: float = 0.0, max_side: int = MAX_SIDE) -> None:
        self.source, self.start_seconds, self.max_side = source, start, max_side

    def frames(self, start: int = 0) -> Iterator[Image]:
        name = source_name(self.source)
        with open_container(self.source) as container:
            if (stream := video_stream(container)) is None:
                raise InputError(f"{name}: has no video stream")
            check_picture(stream, name)
            origin = origin_seconds(container) + self.start_seconds
            skips = bool(start or self.start_seconds)
            # Where seeking may land after the key frame that is needed, decoding starts at the beginning.
            if skips and stream.time_base and container.format.name.split(",")[0] in FORMATS_WITH_AN_INDEX:
                container.seek(int((origin + (start - 1) / FRAME_RATE) / stream.time_base), stream=stream)
            index, reformatter, decoded = start, VideoReformatter(), False
            for frame, shown_from, shown_until in _with_spans(_decoded(container, stream), stream):
                image, blank, decoded = None, None, True
                while (seconds := origin + index / FRAME_RATE) < shown_until:
                    check_length(index / FRAME_RATE, name)
                    image = _upright(frame, stream, reformatter, self.max_side) if image is None else image
                    if seconds < shown_from:
                        blank = np.zeros_like(image) if blank is None else blank
                        yield blank
                    else:
                        yield image
                    index += 1
            if not decoded and not skips:
                raise InputError(f"{name}: has no picture that can be decoded")


def held_frames(picture: FrameSource, count: int) -> Iterator[Image]:
    """Exactly `count` frames. If the picture ends sooner, its last frame stays."""
    frames, image = picture.frames(), np.zeros((2, 2, 3), np.uint8)
    for _ in range(count):
        yield (image := next(frames, image))


def check_picture(stream: av.VideoStream, name: str) -> None:
    if stream.cctx is None:
        raise InputError(f"{name}: its video is in a codec that cannot be decoded")
    if max(_square_pixel_width(stream.cctx.width, stream), stream.cctx.height) > MAX_SIDE:
        raise InputError(
            f"{name}: the picture is {stream.cctx.width}x{stream.cctx.height}, over the limit of {MAX_SIDE} a side"
        )


def _decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    stream.cctx.thread_type = "AUTO"
    for packet in container.demux(stream):
        # As in a player, a damaged packet leaves the last picture showing.
        with suppress(av.InvalidDataError):
            yield from stream.decode(packet)


def _with_spans(
    frames: Iterator[av.VideoFrame], stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Yields each frame with the span of time in which it is the nearest one."""
    if (current := next(frames, None)) is None:
        return
    step = 1 / float(stream.guessed_rate or FRAME_RATE)
    # AVI has no presentation times. Frames come out in order, with the stamps of the packets that released them.
    unstamped = stream.container.format.name == "avi"
    seconds, delay = (start_seconds(stream), current.dts or 0) if unstamped else (current.time or 0.0, 0)
    shown_from = seconds - max(step, 1 / FRAME_RATE) / 2
    for following in frames:
        stamp = following.dts if unstamped else following.pts
        next_seconds = seconds + step
        if stamp is not None and stream.time_base:
            next_seconds = float((stamp - delay) * stream.time_base) + unstamped * start_seconds(stream)
        # After a long still, as in a screen recording, the next picture must not show early.
        shown_until = max((seconds + next_seconds) / 2, next_seconds - 1.5 / FRAME_RATE)
        yield current, shown_from, shown_until
        current, seconds, shown_from = following, next_seconds, shown_until
    yield current, shown_from, seconds + step - 1e-3


def _square_pixel_width(width: int, stream: av.VideoStream) -> int:
    return round(width * (stream.sample_aspect_ratio or 1))


def _upright(frame: av.VideoFrame, stream: av.VideoStream, reformatter: VideoReformatter, max_side: int) -> Image:
    width = _square_pixel_width(frame.width, stream)
    scale = min(max_side / max(width, frame.height), 1)
    size = max(round(width * scale), 1), max(round(frame.height * scale), 1)
    image: np.ndarray = reformatter.reformat(frame, *size, "rgb24").to_ndarray()
    if frame.interlaced_frame and scale == 1:
        # The two fields are from different moments, and together would comb whatever moves.
        image = cv2.resize(image[::2], size)
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)), np.uint8)
