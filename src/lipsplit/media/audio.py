"""Decoding a file's sound, on the file's own timeline."""

import logging
import math
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

import av
import numpy as np
from av.container import InputContainer

from lipsplit.errors import InputError
from lipsplit.media.container import (
    Source,
    audio_stream,
    check_length,
    open_container,
    origin_seconds,
    source_name,
    start_seconds,
    video_stream,
)
from lipsplit.media.downmix import MonoSound
from lipsplit.media.selection import WHOLE, Selection
from lipsplit.media.spool import Spool
from lipsplit.types import SAMPLE_RATE, Floats

JITTER_SECONDS = 0.03  # Timestamps are rounded; under a video frame, they are not a gap.
CODEC_PADDING_SECONDS = 0.15
RUN_UP_SECONDS = 1.0  # Decoders and resamplers need some sound to either side of an excerpt.
# Other containers estimate their duration from the bit rate, so falling short of it proves nothing.
FORMATS_THAT_KNOW_THEIR_LENGTH = {"mov", "matroska", "flac"}

log = logging.getLogger(__name__)


def check_sound(container: InputContainer, name: str, selection: Selection) -> av.AudioStream:
    """The selected stream, unless the headers show that it cannot be used."""
    if (stream := audio_stream(container)) is None:
        raise InputError(f"{name}: has no audio stream, so there is nothing to separate")
    if selection.audio_stream is not None:
        if selection.audio_stream > (count := len(container.streams.audio)):
            raise InputError(f"{name}: has no audio stream {selection.audio_stream}, only {count}")
        stream = container.streams.audio[selection.audio_stream - 1]
    if stream.cctx is None or not stream.cctx.channels:
        raise InputError(f"{name}: its audio is damaged, or in a codec that cannot be decoded")
    if (selection.channel or 1) > stream.cctx.channels:
        raise InputError(f"{name}: has no channel {selection.channel}, only {stream.cctx.channels}")
    check_length(min((container.duration or 0) / av.time_base, selection.stop) - selection.start, name)
    return stream


def read_sound(source: Source, selection: Selection = WHOLE) -> MonoSound:
    """At 16 kHz, from the start of the file's earliest stream to the end of its last, silent where it has none."""
    return MonoSound(read_channels(source, selection, SAMPLE_RATE)[0])


def read_channels(source: Source, selection: Selection, rate: int | None = None) -> tuple[Spool, int]:
    """The same with every selected channel, at `rate` or else the file's own, which is returned too."""
    name = source_name(source)
    with open_container(source) as container:
        stream = check_sound(container, name, selection)
        rate, origin = rate or stream.cctx.rate, origin_seconds(container)
        zero, last = origin + selection.start, origin + selection.stop
        decoder = _Decoder(container, stream)
        picked = slice(None) if selection.channel is None else slice(selection.channel - 1, selection.channel)
        channels = Spool(len(range(stream.cctx.channels)[picked]))
        for seconds, block in _resampled(decoder.frames(zero, last), stream.cctx.layout, rate):
            start = len(channels) if seconds is None else round((seconds - zero) * rate)
            _place(channels, block[:, picked], start, rate, name)
        if not len(channels):
            where = f" from {selection.start:g} s on" if selection.start else ""
            raise InputError(f"{name}: has no sound that can be decoded{where}")
        if decoder.damaged:
            log.warning("%s: %d damaged audio packets were skipped", name, decoder.damaged)
        end = min(decoder.end(zero + len(channels) / rate, name), last)
    check_length(end - zero, name)
    channels.resize(max(round((end - zero) * rate), 1))
    return channels, rate


class _Decoder:
    """Decodes one audio stream, noting on the way where every stream ends."""

    def __init__(self, container: InputContainer, stream: av.AudioStream) -> None:
        self.container, self.stream = container, stream
        self.ends: dict[int, float] = {}
        self.damaged, self.stopped_early = 0, False

    def frames(self, first: float, last: float) -> Iterator[av.AudioFrame]:
        for packet in self.container.demux():
            index, end = packet.stream_index, math.nan
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base and not packet.is_discard:
                end = float((stamp + (packet.duration or 0)) * packet.time_base)
                self.ends[index] = max(end, self.ends.get(index, end))
            if index != self.stream.index or end < first - RUN_UP_SECONDS:
                continue
            try:
                yield from self.stream.decode(packet)
            except av.FFmpegError:
                self.damaged += 1
            if end > last + RUN_UP_SECONDS:
                self.stopped_early = True
                return

    def end(self, sound_end: float, name: str) -> float:
        """Where the later of sound and picture ends. Fails if that is well short of what the file declares."""
        kind, declared = self.container.format.name.split(",")[0], (self.container.duration or 0) / av.time_base
        reached = max([sound_end, *self.ends.values()])
        if kind in FORMATS_THAT_KNOW_THEIR_LENGTH and reached < declared - 1 and not self.stopped_early:
            raise InputError(
                f"{name}: is cut short (it ends at {reached:.1f} s of {declared:.1f} s); copy or download it again"
            )
        if kind == "mov" and self.stream.duration and self.stream.time_base:
            without_padding = start_seconds(self.stream) + float(self.stream.duration * self.stream.time_base)
            sound_end = without_padding if 0 < sound_end - without_padding < CODEC_PADDING_SECONDS else sound_end
        picture = video_stream(self.container)
        return max(sound_end, self.ends.get(picture.index, sound_end) if picture else sound_end)


def _resampled(
    frames: Iterable[av.AudioFrame], layout: av.AudioLayout, rate: int
) -> Iterator[tuple[float | None, Floats]]:
    """Yields (samples, channels) blocks, each with the time at which it starts if the file says."""
    # Broadcasts change format midway, and a resampler takes only one.
    for _, run in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        resampler = av.AudioResampler("flt", layout, rate)
        for frame in chain(run, [None]):
            for block in resampler.resample(frame):
                yield block.time, block.to_ndarray().reshape(block.samples, -1).astype(np.float32, copy=False)


def _place(channels: Spool, block: Floats, start: int, rate: int, name: str) -> None:
    """Appends a block where its timestamp puts it: gaps become silence and repeats are dropped."""
    check_length(start / rate - RUN_UP_SECONDS, name)
    if not np.isfinite(block).all():
        raise InputError(f"{name}: has samples that are not finite, near {start / rate:.1f} s")
    gap = (start - len(channels)) / rate
    if gap < -1 and len(channels):
        at = len(channels) / rate
        raise InputError(f"{name}: its timestamps jump backwards at {at:.1f} s; convert the file and try again")
    if abs(gap) > JITTER_SECONDS or not len(channels):
        channels.resize(max(start, len(channels)))
        block = block[len(channels) - start :]
    channels.append(block)
