"""Finding where a file goes on after FFmpeg would stop or misread it: at a second header, or past a stale one."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import av
from av.container import InputContainer
from av.stream import Stream

from lipsplit.errors import InputError
from lipsplit.media.container import Extent, Source, can_decode, format_name, open_bytes, open_container

# How a file of each format starts. Any other is known by its first 16 bytes.
HEADERS = {
    "aiff": rb"FORM....AIF[FC]",
    "avi": rb"RIFF....AVI LIST",
    "flv": rb"FLV\x01.\0\0\0\x09",
    "matroska": rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86]",
    "mov": rb"\0\0\0.ftyp",
    "mpeg": rb"\0\0\x01\xba.{8,10}\0\0\x01\xbb",
    "mpegts": rb"\x47\x40\0[\x10-\x1f]\0\0\xb0",
    "ogg": rb"OggS\0\x02",
    "wav": rb"RIFF....WAVE",
}
REPEAT_THEIR_HEADER = {"mpeg", "mpegts"}
SEARCHED_BYTES = 64 << 20
PCM_FILES = {"aiff", "au", "caf", "w64", "wav"}


def header_at_jump(source: Source, container: InputContainer, extent: Extent, after: int, before: int) -> Extent | None:
    """The joined file that starts between two positions, if it needs a demuxer and decoders of its own."""
    if not (headers := _headers(source, container, extent, after, before + 32)):
        return None
    if format_name(container) not in REPEAT_THEIR_HEADER:
        return Extent(extent.start + headers[0])
    return _if_other_streams(source, Extent(extent.start + headers[-1]), container.streams)


def rest_of_file(source: Source, container: InputContainer, extent: Extent, ends: Mapping[int, int]) -> Extent | None:
    """What follows the streams that were read, if it is more of the recording.

    `ends` has, for each stream's index, the position after its last packet.
    """
    last, kind = max(ends.values()), format_name(container)
    if kind in PCM_FILES and any(map(can_decode, container.streams.audio)) and not _is_metadata(source, extent, last):
        # A recorder that crashed had no chance to put the length into the header.
        codec = container.streams.audio[0].cctx
        options = {"sample_rate": str(codec.rate), "ch_layout": codec.layout.name}
        return Extent(extent.start + last, None, codec.name.removeprefix("pcm_"), options)
    if kind not in REPEAT_THEIR_HEADER:
        headers = _headers(source, container, extent, last, last + SEARCHED_BYTES)
        return Extent(extent.start + headers[0]) if headers else None
    # In a broadcast, all of the streams or just one may go on under new ids.
    for end in sorted(ends.values(), reverse=True):
        for header in _headers(source, container, extent, end, end + SEARCHED_BYTES // 16)[:1]:
            if rest := _if_other_streams(source, Extent(extent.start + header), [container.streams[i] for i in ends]):
                return rest
    return None


def _if_other_streams(source: Source, extent: Extent, known: Iterable[Stream]) -> Extent | None:
    with suppress(InputError), open_container(source, extent) as container:
        if _codecs(container.streams) - _codecs(known):
            return extent
    return None


def _headers(source: Source, container: InputContainer, extent: Extent, after: int, before: int) -> list[int]:
    start = max(after, before - SEARCHED_BYTES, 1)
    with open_bytes(source, extent) as file:
        pattern = HEADERS.get(format_name(container)) or re.escape(file.read(16))
        return [start + found.start() for found in re.finditer(pattern, file.between(start, before), re.DOTALL)]


def _codecs(streams: Iterable[Stream]) -> set[tuple[int, str, int]]:
    """The id, codec and sample rate of each stream in which sound or a picture was found."""
    found = set()
    for stream in streams:
        if isinstance(stream, av.AudioStream) and can_decode(stream):
            found.add((stream.id, stream.cctx.name, stream.cctx.rate))
        elif isinstance(stream, av.VideoStream) and stream.cctx and stream.cctx.width:
            found.add((stream.id, stream.cctx.name, 0))
    return found


def _is_metadata(source: Source, extent: Extent, position: int) -> bool:
    """Whether a tag or a chunk with a believable size starts here, or too little is left to matter."""
    with open_bytes(source, extent) as file:
        left, head = file.size - position, file.between(position, position + 32).lstrip(b"\0")
    if left < 512 or head.startswith((b"ID3", b"APETAGEX", b"RIFF", b"FORM")):
        return True
    riff, aiff, wave64 = (
        int.from_bytes(head[4:8], "little"),
        int.from_bytes(head[4:8]),
        int.from_bytes(head[16:24], "little"),
    )
    return bool(re.match(rb"[A-Za-z][\w ]{3}", head)) and (min(riff, aiff) <= left or 0 < wave64 <= left)
