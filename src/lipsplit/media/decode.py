"""Decoding a file's audio streams onto its timeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer

from lipsplit.errors import InputError
from lipsplit.media.container import Source, can_decode, check_length, open_container, source_name
from lipsplit.media.demux import Part, read_timeline
from lipsplit.media.scan import CODEC_PADDING_SECONDS
from lipsplit.media.selection import Selection
from lipsplit.media.spool import Spool
from lipsplit.types import Floats, Sound

JITTER_SECONDS = 0.03  # Timestamps are rounded; under a video frame, they are not a gap.
RUN_UP_SECONDS = 1.0  # Decoders and resamplers need some sound to either side of an excerpt.
MOST_LOST_PACKETS = 50  # A longer hole is filled by its timestamps alone.


@dataclass(frozen=True)
class DecodedStream:
    """An audio stream from time zero to the recording's end, silent where it has no sound.

    Attributes:
        number: Counting the file's audio streams from 1.
        samples: (samples, channels).
        channel_names: FFmpeg's, such as "FC" for the front centre.
    """

    number: int
    samples: Spool
    channel_names: Sequence[str]
    damaged_packets: int


def decode_streams(source: Source, numbers: Sequence[int], selection: Selection, rate: int) -> list[DecodedStream]:
    """The selected span of these audio streams, all equally long."""
    name, timeline = source_name(source), read_timeline(source)
    writers: list[_StreamWriter] = []
    for part in timeline.parts:
        with open_container(source, part.extent) as container:
            if writers:
                streams = _same_streams(container, part, numbers)
            else:
                streams = [container.streams.audio[number - 1] for number in numbers]
                writers = [_StreamWriter(stream.cctx.layout, rate, name) for stream in streams]
            _decode_part(container, part, selection, dict(zip(streams, writers, strict=False)))
    if not (decoded := max(len(writer.spool) for writer in writers) / rate):
        where = f" from {selection.start:g} s on" if selection.start else ""
        raise InputError(f"{name}: has no sound that can be decoded{where}")
    end = selection.start + decoded
    if timeline.padded and 0 < end - timeline.sound_end < CODEC_PADDING_SECONDS:
        end = timeline.sound_end
    seconds = min(max(end, timeline.picture_end), selection.stop) - selection.start
    check_length(seconds, name)
    for writer in writers:
        writer.spool.resize(max(round(seconds * rate), 1))
    return [
        DecodedStream(number, writer.spool, [channel.name for channel in writer.layout.channels], writer.damaged)
        for number, writer in zip(numbers, writers, strict=True)
    ]


def resampled(sound: Sound, rate: int, new_rate: int) -> Spool:
    """Mono sound as (samples, 1) at another rate."""
    writer = _StreamWriter(av.AudioLayout("mono"), new_rate, "the sound")
    for start in range(0, len(sound), rate):
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound[start : start + rate])[None], "flt", "mono")
        frame.sample_rate = rate
        writer.add(frame, start / rate)
    writer.flush()
    writer.spool.resize(round(len(sound) * new_rate / rate))
    return writer.spool


def _same_streams(container: InputContainer, part: Part, numbers: Sequence[int]) -> list[av.AudioStream]:
    """Those of a joined file that stand in the same places, or else its first."""
    sent = [stream for stream in container.streams.audio if stream.index in part.sounds and can_decode(stream)]
    return [sent[number - 1] for number in numbers if number <= len(sent)] or sent[:1]


def _decode_part(
    container: InputContainer, part: Part, selection: Selection, writers: dict[av.AudioStream, _StreamWriter]
) -> None:
    offset, length = part.offset - selection.start, selection.stop - selection.start

    def decode(stream: av.AudioStream, packet: av.Packet | None) -> None:
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            writers[stream].damaged += 1
            return
        for frame in frames:
            writers[stream].add(frame, None if frame.pts is None else float(frame.pts * stream.time_base) + offset)

    unfinished = {stream.index: stream for stream in writers}
    for packet in part.packets(container, list(writers)) if writers else ():
        if (stream := unfinished.get(packet.stream_index)) is None:
            continue
        end = 0 if packet.pts is None else float((packet.pts + (packet.duration or 0)) * packet.time_base) + offset
        if end >= -RUN_UP_SECONDS:
            decode(stream, packet)
        if end > length + RUN_UP_SECONDS and unfinished.pop(stream.index) and not unfinished:
            break
    for stream, writer in writers.items():
        decode(stream, None)
        writer.flush()


class _StreamWriter:
    """Resamples frames, and spools them where their times put them: gaps become silence, and repeats are dropped."""

    def __init__(self, layout: av.AudioLayout, rate: int, name: str) -> None:
        self.layout, self.rate, self.name = layout, rate, name
        self.spool, self.damaged = Spool(layout.nb_channels), 0
        self._resampler: av.AudioResampler | None = None
        self._format: object = None
        self._due = 0.0

    def add(self, frame: av.AudioFrame, seconds: float | None) -> None:
        seconds = self._due if seconds is None else seconds
        # Broadcasts change format midway, and a resampler takes only one.
        if (frame_format := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._format:
            self.flush()
            self._resampler, self._format = av.AudioResampler("flt", self.layout, self.rate), frame_format
        else:
            for silence in _lost_frames(frame, seconds - self._due):
                self._resample(silence, self._due)
        self._resample(frame, seconds)

    def flush(self) -> None:
        if self._resampler is not None:
            self._spool(self._resampler.resample(None))
        self._resampler = self._format = None

    def _resample(self, frame: av.AudioFrame, seconds: float) -> None:
        assert self._resampler is not None
        frame.pts, frame.time_base = round(seconds * frame.sample_rate), Fraction(1, frame.sample_rate)
        self._due = seconds + frame.samples / frame.sample_rate
        self._spool(self._resampler.resample(frame))

    def _spool(self, frames: Sequence[av.AudioFrame]) -> None:
        for frame in frames:
            block: Floats = frame.to_ndarray().reshape(frame.samples, -1).astype(np.float32, copy=False)
            seconds = frame.time or 0.0
            start, written = round(seconds * self.rate), len(self.spool)
            check_length(seconds - 2 * RUN_UP_SECONDS, self.name)
            if not np.isfinite(block).all():
                raise InputError(f"{self.name}: has samples that are not finite, near {seconds:.1f} s")
            if abs(start - written) > JITTER_SECONDS * self.rate or not written:
                self.spool.resize(max(start, written))
                block = block[len(self.spool) - start :]
            self.spool.append(block)


def _lost_frames(frame: av.AudioFrame, gap: float) -> Iterator[av.AudioFrame]:
    """Silence for a gap of whole packets. One packet is too short to tell from jitter by its length alone."""
    duration = frame.samples / frame.sample_rate
    if (lost := round(gap / duration)) <= MOST_LOST_PACKETS and abs(gap - lost * duration) < 0.0011:
        for _ in range(lost):
            silence = av.AudioFrame(frame.format.name, frame.layout, frame.samples)
            silence.sample_rate = frame.sample_rate
            for plane in silence.planes:
                plane.update(bytes([128 * (frame.format.bytes == 1)]) * plane.buffer_size)
            yield silence
