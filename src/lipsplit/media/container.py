"""Opening a media file, with errors that name it and the cause."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import av
from av.container import Container, InputContainer
from av.format import Flags
from av.stream import Disposition, Stream

from lipsplit.errors import InputError
from lipsplit.files import printable

Source = str | os.PathLike[str] | BinaryIO

MAX_SECONDS = 6 * 3600
MAX_SIDE = 8192
# Playlists and scripts make FFmpeg open the files and addresses that they name; a recording has no need to.
SELF_CONTAINED = {"protocol_whitelist": "none"}


@dataclass(frozen=True)
class Extent:
    """The bytes of a file that FFmpeg opens as one container, with their format if they have no header."""

    start: int = 0
    stop: int | None = None
    format: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)


ALL_BYTES = Extent()


class FileSlice(io.RawIOBase):
    """An extent of an open file, as a file of its own."""

    def __init__(self, file: BinaryIO, extent: Extent, name: str) -> None:
        self._file, self._start, self._position = file, extent.start, 0
        self.size = (file.seek(0, os.SEEK_END) if extent.stop is None else extent.stop) - extent.start
        self.name = name  # FFmpeg takes the suffix as a hint.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self.size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self.between(self._position, self.size if size < 0 else self._position + size)
        self._position += len(data)
        return data

    def between(self, start: int, stop: int) -> bytes:
        """Reads without moving the position, which is the demuxer's."""
        self._file.seek(self._start + min(start, self.size))
        return self._file.read(max(min(stop, self.size) - start, 0))


def source_name(source: Source) -> str:
    """For messages and results."""
    return printable(str(source_path(source) or "<file object>"))


def source_path(source: Source) -> Path | None:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name) if isinstance(name, str | os.PathLike) else None


@contextmanager
def open_bytes(source: Source, extent: Extent = ALL_BYTES) -> Iterator[FileSlice]:
    """A failure to read inside the block is reported against the file."""
    name = source_name(source)
    try:
        with ExitStack() as stack:
            # Opened here, so that FFmpeg never takes a name such as "take:2.mp4" for a protocol.
            file = stack.enter_context(Path(source).open("rb")) if isinstance(source, str | os.PathLike) else source
            yield FileSlice(file, extent, name)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{name}: cannot be read ({error.strerror or error})") from error


@contextmanager
def open_container(source: Source, extent: Extent = ALL_BYTES) -> Iterator[InputContainer]:
    with open_bytes(source, extent) as file:
        try:
            container = av.open(file, "r", extent.format, container_options={**SELF_CONTAINED, **extent.options})
        except (av.FFmpegError, OSError, ValueError) as error:
            raise InputError(f"{source_name(source)}: {_why_unreadable(file.between(0, 512))}") from error
        with container:
            yield container


def format_name(container: Container) -> str:
    """Such as "mov", for the whole MP4 family, "matroska" or "mpegts"."""
    return container.format.name.split(",")[0]


def clock_may_jump(container: InputContainer) -> bool:
    """Whether the format is one for live streams, whose timestamps are a clock's and not places in the file."""
    return bool(container.format.flags & Flags.ts_discont.value) or format_name(container) == "flv"


def can_decode(stream: av.AudioStream) -> bool:
    return stream.cctx is not None and bool(stream.cctx.channels)


def audio_stream(container: InputContainer) -> av.AudioStream | None:
    """The stream that a player would choose."""
    streams = container.streams.audio
    return max(streams, key=lambda s: (can_decode(s), bool(s.disposition & Disposition.default)), default=None)


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """The moving pictures, as opposed to cover art. A broadcast may list one that it never sends, which comes last."""
    streams = (stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic)
    return sorted(streams, key=lambda stream: not (stream.cctx and stream.cctx.width))


def video_stream(container: InputContainer) -> av.VideoStream | None:
    return next(iter(video_streams(container)), None)


def start_seconds(stream: Stream) -> float:
    return float(stream.start_time * stream.time_base) if stream.start_time and stream.time_base else 0.0


def origin_seconds(container: InputContainer) -> float:
    """The timestamp of time zero: where the earliest of the sounds and the picture starts."""
    played = [stream for stream in (audio_stream(container), video_stream(container)) if stream is not None]
    origin = min(map(start_seconds, played), default=0.0)
    # Another programme of a broadcast has a clock of its own.
    return min([origin, *(start for start in map(start_seconds, container.streams.audio) if start > origin - 60)])


def check_length(seconds: float, name: str) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{name}: is longer than the limit of {MAX_SECONDS // 3600} hours; take it in parts, with --start and --end"
        )


def _why_unreadable(head: bytes) -> str:
    if not head:
        return "the file is empty"
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        return "is a web page, not a video; download the video itself"
    if head[4:8] == b"ftyp":
        return "is cut short or damaged, and its index is lost; copy or download it again"
    return "is not a video or audio file, or is damaged"
