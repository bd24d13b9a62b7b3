"""Decoding a file's picture at 25 fps, upright, on the file's own timeline."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple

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
    format_name,
    open_container,
    source_name,
    start_seconds,
    video_stream,
)
from lipsplit.media.demux import Part, Timeline, read_timeline
from lipsplit.types import FRAME_RATE, FrameSource, Image

FORMATS_WITH_AN_INDEX = {"mov", "matroska"}


class _Timed(NamedTuple):
    frame: av.VideoFrame
    seconds: float
    usual_duration: float
    pixel_shape: float


class VideoFrames:
    """A `FrameSource` over a file. A picture that lasts several frames is yielded as the same array each time.

    If the picture's size changes, every frame is fitted into the largest, as a player fits them into its window.
    """

    def __init__(self, source: Source, start: float = 0.0, max_side: int = MAX_SIDE) -> None:
        self.source, self.start_seconds, self.max_side = source, start, max_side

    @cached_property
    def timeline(self) -> Timeline:
        return read_timeline(self.source)

    def frames(self, start: int = 0) -> Iterator[Image]:
        name, index, reformatter, canvas = source_name(self.source), start, VideoReformatter(), None
        wanted_from = self.start_seconds + start / FRAME_RATE
        decoded = chain.from_iterable(self._decoded(part, wanted_from) for part in self.timeline.parts)
        for timed, shown_from, shown_until in _with_spans(decoded):
            image = blank = None
            canvas = canvas or self._canvas(timed)
            while (seconds := self.start_seconds + index / FRAME_RATE) < shown_until:
                check_length(index / FRAME_RATE, name)
                image = _upright(timed, reformatter, canvas) if image is None else image
                if seconds < shown_from:
                    blank = np.zeros_like(image) if blank is None else blank
                    yield blank
                else:
                    yield image
                index += 1
        if canvas is None and not wanted_from:
            raise InputError(f"{name}: has no picture that can be decoded")

    def _decoded(self, part: Part, wanted_from: float) -> Iterator[_Timed]:
        with open_container(self.source, part.extent) as container:
            if (stream := video_stream(container)) is None:
                if len(self.timeline.parts) == 1:
                    raise InputError(f"{source_name(self.source)}: has no video stream")
                return
            check_picture(stream, source_name(self.source))
            # Where seeking may land after the key frame that is needed, decoding starts at the beginning.
            if (
                wanted_from > max(part.offset, 0)
                and format_name(container) in FORMATS_WITH_AN_INDEX
                and not part.has_jumps
            ):
                container.seek(int((wanted_from - part.offset - 1 / FRAME_RATE) / stream.time_base), stream=stream)
            yield from _with_times(_frames(container, stream, part), stream, part.offset)

    def _canvas(self, first: _Timed) -> tuple[int, int]:
        """The width and height of every image."""
        sizes = self.timeline.sizes if len(self.timeline.sizes) > 1 else [(first.frame.width, first.frame.height)]
        width, height = max(sizes, key=lambda size: size[0] * size[1])
        width = round(width * first.pixel_shape)
        size = _scaled(width, height, min(self.max_side / max(width, height), 1))
        return size[::-1] if round(first.frame.rotation / 90) % 2 else size


def held_frames(picture: FrameSource, count: int) -> Iterator[Image]:
    """Exactly `count` frames. If the picture ends sooner, its last frame stays."""
    frames, image = picture.frames(), np.zeros((2, 2, 3), np.uint8)
    for _ in range(count):
        yield (image := next(frames, image))


def check_picture(stream: av.VideoStream, name: str) -> None:
    if stream.cctx is None:
        raise InputError(f"{name}: its video is in a codec that cannot be decoded")
    check_size(round(stream.cctx.width * (stream.sample_aspect_ratio or 1)), stream.cctx.height, name)


def check_size(width: int, height: int, name: str) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{name}: the picture is {width}x{height}, over the limit of {MAX_SIDE} a side")


def _frames(container: InputContainer, stream: av.VideoStream, part: Part) -> Iterator[av.VideoFrame]:
    stream.cctx.thread_type = "AUTO"
    for packet in chain(part.packets(container, [stream]), [None]):
        # As in a player, a damaged packet leaves the last picture showing.
        with suppress(av.InvalidDataError):
            yield from stream.decode(packet)


def _with_times(frames: Iterator[av.VideoFrame], stream: av.VideoStream, offset: float) -> Iterator[_Timed]:
    step, pixel_shape = 1 / float(stream.guessed_rate or FRAME_RATE), float(stream.sample_aspect_ratio or 1)
    # AVI has no presentation times. Frames come out in order, with the stamps of the packets that released them.
    unstamped = format_name(stream.container) == "avi"
    seconds = offset + start_seconds(stream) - step
    for number, frame in enumerate(frames):
        stamp = frame.dts if unstamped else frame.pts
        if unstamped and not number:
            offset += start_seconds(stream) - float((stamp or 0) * stream.time_base)
        seconds = seconds + step if stamp is None else offset + float(stamp * stream.time_base)
        yield _Timed(frame, seconds, step, pixel_shape)


def _with_spans(frames: Iterator[_Timed]) -> Iterator[tuple[_Timed, float, float]]:
    """Yields each frame with the span of time in which it is the nearest one."""
    if (current := next(frames, None)) is None:
        return
    shown_from = current.seconds - max(current.usual_duration, 1 / FRAME_RATE) / 2
    for following in frames:
        # After a long still, as in a screen recording, the next picture must not show early.
        shown_until = max((current.seconds + following.seconds) / 2, following.seconds - 1.5 / FRAME_RATE)
        yield current, shown_from, shown_until
        current, shown_from = following, shown_until
    yield current, shown_from, current.seconds + current.usual_duration - 1e-3


def _scaled(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _upright(timed: _Timed, reformatter: VideoReformatter, canvas: tuple[int, int]) -> Image:
    frame, turns = timed.frame, round(timed.frame.rotation / 90)
    room = canvas[::-1] if turns % 2 else canvas
    width = round(frame.width * timed.pixel_shape)
    size = _scaled(width, frame.height, min(room[0] / width, room[1] / frame.height))
    if max(room[0] - size[0], room[1] - size[1]) <= 2:  # Only rounding sets them apart.
        size = room
    image: np.ndarray = reformatter.reformat(frame, *size, "rgb24").to_ndarray()
    if frame.interlaced_frame and size[1] == frame.height:
        # The two fields are from different moments, and together would comb whatever moves.
        image = cv2.resize(image[::2], size)
    if size != room:
        margins = room[1] - size[1], room[0] - size[0], 0
        image = np.pad(image, [(margin // 2, margin - margin // 2) for margin in margins])
    return np.ascontiguousarray(np.rot90(image, turns), np.uint8)
