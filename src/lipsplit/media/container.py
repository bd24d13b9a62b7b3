"""Opening a media file, with errors that name it and the cause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from lipsplit.errors import InputError

Source = str | os.PathLike[str] | BinaryIO

MAX_SECONDS = 6 * 3600
MAX_SIDE = 8192
# Playlists and scripts make FFmpeg open the files and addresses that they name; a recording has no need to.
SELF_CONTAINED = {"protocol_whitelist": "none"}


def source_name(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "<file object>"))


@contextmanager
def open_container(source: Source) -> Iterator[InputContainer]:
    """Opens from the start. A failure to read inside the block is reported against the file too."""
    name = source_name(source)
    try:
        with _from_start(source) as file:
            head = file.read(512)
            file.seek(0)
            try:
                container = av.open(file, "r", container_options=SELF_CONTAINED)
            except (av.FFmpegError, OSError) as error:
                raise InputError(f"{name}: {_why_unreadable(head)}") from error
            with container:
                yield container
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{name}: cannot be read ({error.strerror or error})") from error


def audio_stream(container: InputContainer) -> av.AudioStream | None:
    """The stream that a player would choose."""
    streams = container.streams.audio
    return next((stream for stream in streams if stream.disposition & Disposition.default), next(iter(streams), None))


def video_stream(container: InputContainer) -> av.VideoStream | None:
    """The moving picture, as opposed to cover art."""
    return next(
        (stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic), None
    )


def start_seconds(stream: Stream) -> float:
    return float(stream.start_time * stream.time_base) if stream.start_time and stream.time_base else 0.0


def origin_seconds(container: InputContainer) -> float:
    """The timestamp of time zero: where the earlier of sound and picture starts."""
    streams = [stream for stream in (audio_stream(container), video_stream(container)) if stream is not None]
    return min(map(start_seconds, streams), default=0.0)


def check_length(seconds: float, name: str) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{name}: is longer than the limit of {MAX_SECONDS // 3600} hours; take it in parts, with --start and --end"
        )


@contextmanager
def _from_start(source: Source) -> Iterator[BinaryIO]:
    if isinstance(source, str | os.PathLike):
        # Opened here, so that FFmpeg never takes a name such as "take:2.mp4" for a protocol.
        with Path(source).open("rb") as file:
            yield file
    else:
        source.seek(0)
        yield source


def _why_unreadable(head: bytes) -> str:
    if not head:
        return "the file is empty"
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        return "is a web page, not a video; download the video itself"
    if head[4:8] == b"ftyp":
        return "is cut short or damaged (its index cannot be read); copy or download it again"
    return "is not a video or audio file, or is damaged"
