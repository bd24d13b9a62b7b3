"""Writing a video with new sound, by copying its picture or by encoding it again."""

import heapq
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from lipsplit.errors import InputError, OutputError
from lipsplit.files import writing_to
from lipsplit.media.container import Source, format_name, open_container, origin_seconds, source_name, video_stream
from lipsplit.media.demux import move, read_timeline
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Image, Sound

FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
SOUND_BITS_PER_CHANNEL = 96_000
LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}


def encode_video(
    path: Path, images: Iterable[Image], sound: Sound, rate: int = SAMPLE_RATE, crf: int = 18, title: str = ""
) -> None:
    """An MP4 at 25 fps that any player and browser opens; with no images, of sound alone. A lower `crf` is better."""
    frames = (av.VideoFrame.from_ndarray(image, "rgb24") for image in images)
    first = next(frames, None)
    with _writing(path, "mp4", title) as container:
        packets: Iterator[av.Packet] = iter(())
        if first is not None:
            picture = container.add_stream("libx264", FRAME_RATE, {"preset": "superfast", "crf": str(crf)})
            picture.cctx.width, picture.cctx.height = (side + side % 2 for side in (first.width, first.height))
            packets = chain.from_iterable(map(picture.encode, chain([first], frames, [None])))
        _mux(container, packets, _sound_packets(container, sound, rate))


def suffix_for_copy(source: Source) -> str | None:
    """Of a container that takes the source's picture as it is, if there is one."""
    with open_container(source) as container:
        stream = video_stream(container)
        # AVI has no presentation times, and every other container needs them.
        if stream is None or format_name(container) == "avi" or not read_timeline(source).is_plain:
            return None
        own = Path(source_name(source)).suffix.lower()
        for suffix in ([own] if own in FORMATS else []) + [".mp4", ".mov", ".mkv"]:
            with av.open(io.BytesIO(), "w", FORMATS[suffix]) as candidate:
                if stream.cctx.codec.canonical_name in candidate.supported_codecs:
                    return suffix
    return None


def plays_in_browsers(source: Source, most_bits_per_second: int) -> bool:
    """Whether every browser can show the source's picture as it is, and a copy of it is small enough."""
    with open_container(source) as container:
        if (stream := video_stream(container)) is None or format_name(container) != "mov":
            return False
        plain = stream.cctx.codec.canonical_name == "h264" and stream.cctx.pix_fmt == "yuv420p"
        return plain and 0 < (stream.cctx.bit_rate or 0) <= most_bits_per_second and read_timeline(source).is_plain


def copy_video(path: Path, source: Source, sound: Sound, rate: int, title: str = "") -> None:
    """The source's picture, packet for packet, with other sound. The suffix of `path` is from `suffix_for_copy`."""
    (part,) = read_timeline(source).parts
    with open_container(source) as original:
        if (stream := video_stream(original)) is None or stream.time_base is None:
            raise InputError(f"{source_name(source)}: has no picture to copy")
        shift = round(origin_seconds(original) / stream.time_base)
        with _writing(path, FORMATS[path.suffix], title) as container:
            picture = container.add_stream_from_template(stream, opaque=True)

            def packets() -> Iterator[av.Packet]:
                for packet in part.packets(original, [stream]):
                    move(packet, -shift)
                    packet.stream = picture
                    yield packet

            _mux(container, packets(), _sound_packets(container, sound, rate))


@contextmanager
def _writing(path: Path, format: str, title: str) -> Iterator[OutputContainer]:
    try:
        with writing_to(path), path.open("wb") as file, av.open(file, "w", format) as container:
            container.metadata["title"] = title
            yield container
    except av.FFmpegError as error:
        raise OutputError(f"{path}: cannot be encoded ({error.strerror})") from error


def _sound_packets(container: OutputContainer, sound: Sound, rate: int) -> Iterator[av.Packet]:
    channels = sound[0:1].size
    layout = LAYOUTS.get(channels, f"{channels}c")
    if container.format.name in ("webm", "matroska"):
        # Matroska does not record AAC's delay, which would put the sound late.
        stream = container.add_stream("libopus", 48_000, layout=layout)
    else:
        stream = container.add_stream("aac", rate if rate in (16_000, 32_000, 44_100) else 48_000, layout=layout)
    stream.cctx.bit_rate = min(SOUND_BITS_PER_CHANNEL, 3 * stream.cctx.rate) * channels

    def packets() -> Iterator[av.Packet]:
        for start in range(0, len(sound), rate):
            block = np.ascontiguousarray(sound[start : start + rate]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(block, "flt", layout)
            frame.sample_rate, frame.pts, frame.time_base = rate, start, Fraction(1, rate)
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()


def _mux(container: OutputContainer, *streams: Iterator[av.Packet]) -> None:
    """In order of time, so that the muxer holds little back."""
    for packet in heapq.merge(*streams, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0)):
        container.mux(packet)
