"""Decoding a file's sound to 16 kHz mono, on the file's own timeline."""

import logging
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
from lipsplit.media.spool import Spool
from lipsplit.types import SAMPLE_RATE, Floats, padded_span

BLOCK_SAMPLES = 10 * SAMPLE_RATE
JITTER_SAMPLES = SAMPLE_RATE * 30 // 1000  # Timestamps are rounded; under a video frame, they are not a gap.
CODEC_PADDING_SECONDS = 0.15
DEAD_CHANNEL_POWER = 1e-3
# Other containers estimate their duration from the bit rate, so falling short of it proves nothing.
FORMATS_THAT_KNOW_THEIR_LENGTH = {"mov", "matroska", "flac"}

log = logging.getLogger(__name__)


class MonoSound:
    """Spooled channels, mixed down as they are read, and `samples` long whatever was decoded."""

    def __init__(self, channels: Spool, samples: int) -> None:
        self._channels, self._samples = channels, samples
        self._weights = _downmix_weights(channels)

    def __len__(self) -> int:
        return self._samples

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(self._samples)
        return padded_span(self._channels[start:stop] @ self._weights, 0, max(stop - start, 0))


def check_sound(container: InputContainer, name: str) -> av.AudioStream:
    if (stream := audio_stream(container)) is None:
        raise InputError(f"{name}: has no audio stream, so there is nothing to separate")
    if stream.codec_context is None or not stream.channels:
        raise InputError(f"{name}: its audio is damaged, or in a codec that cannot be decoded")
    check_length((container.duration or 0) / av.time_base, name)
    return stream


def read_sound(source: Source) -> MonoSound:
    """The sound from the start of the file's earliest stream to the end of its last, silent where it has none."""
    name = source_name(source)
    with open_container(source) as container:
        stream = check_sound(container, name)
        origin = origin_seconds(container)
        decoder = _Decoder(container, stream)
        channels = Spool(stream.channels)
        for start, block in _resampled(decoder.frames(), stream.layout, origin):
            _place(channels, block, len(channels) if start is None else start, name)
        if not len(channels):
            raise InputError(f"{name}: has no sound that can be decoded")
        sound_end = origin + len(channels) / SAMPLE_RATE
        _check_complete(container, max([sound_end, *decoder.ends.values()]), name)
        if decoder.damaged:
            log.warning("%s: %d damaged audio packets were skipped", name, decoder.damaged)
        if stream.duration and stream.time_base and container.format.name.startswith("mov"):
            declared_end = start_seconds(stream) + float(stream.duration * stream.time_base)
            sound_end = declared_end if 0 < sound_end - declared_end < CODEC_PADDING_SECONDS else sound_end
        picture = video_stream(container)
        seconds = max(sound_end, decoder.ends.get(picture.index, origin) if picture else origin) - origin
    check_length(seconds, name)
    return MonoSound(channels, round(seconds * SAMPLE_RATE))


class _Decoder:
    """Decodes one audio stream, noting on the way where every stream ends."""

    def __init__(self, container: InputContainer, stream: av.AudioStream) -> None:
        self.container, self.stream = container, stream
        self.ends: dict[int, float] = {}
        self.damaged = 0

    def frames(self) -> Iterator[av.AudioFrame]:
        for packet in self.container.demux():
            index = packet.stream.index
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base and not packet.is_discard:
                end = float((stamp + (packet.duration or 0)) * packet.time_base)
                self.ends[index] = max(end, self.ends.get(index, end))
            if index == self.stream.index:
                try:
                    yield from self.stream.decode(packet)
                except av.FFmpegError:
                    self.damaged += 1


def _resampled(
    frames: Iterable[av.AudioFrame], layout: av.AudioLayout, origin: float
) -> Iterator[tuple[int | None, Floats]]:
    """Yields (samples, channels) blocks, each with the sample at which it starts if the file says."""
    # Broadcasts change format midway, and a resampler takes only one.
    for _, run in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        resampler = av.AudioResampler("flt", layout, SAMPLE_RATE)
        for frame in chain(run, [None]):
            for block in resampler.resample(frame):
                start = None if block.pts is None else round((block.time - origin) * SAMPLE_RATE)
                yield start, block.to_ndarray().reshape(block.samples, -1).astype(np.float32, copy=False)


def _place(channels: Spool, block: Floats, start: int, name: str) -> None:
    """Appends a block where its timestamp puts it: gaps become silence and repeats are dropped."""
    check_length(start / SAMPLE_RATE, name)
    if not np.isfinite(block).all():
        raise InputError(f"{name}: has samples that are not finite, near {start / SAMPLE_RATE:.1f} s")
    gap = start - len(channels)
    if gap < -SAMPLE_RATE and len(channels):
        at = len(channels) / SAMPLE_RATE
        raise InputError(f"{name}: its timestamps jump backwards at {at:.1f} s; convert the file and try again")
    if abs(gap) > JITTER_SAMPLES or not len(channels):
        while (missing := start - len(channels)) > 0:
            channels.append(np.zeros((min(missing, BLOCK_SAMPLES), channels.channels), np.float32))
        block = block[len(channels) - start :]
    channels.append(block)


def _check_complete(container: InputContainer, end: float, name: str) -> None:
    declared = (container.duration or 0) / av.time_base
    if container.format.name.split(",")[0] in FORMATS_THAT_KNOW_THEIR_LENGTH and end < declared - 1:
        raise InputError(
            f"{name}: is cut short (it ends at {end:.1f} s of {declared:.1f} s); copy or download it again"
        )


def _downmix_weights(channels: Spool) -> Floats:
    """The sum of the live channels, with any that is wired upside down turned over so that it does not cancel.

    A voice in two channels was put there either at its full level or 3 dB under it, and no file says which. So the
    sum's level is set halfway between that of the loudest channel and that of all together: the -4.5 dB pan law.
    """
    if channels.channels == 1:
        return np.ones(1, np.float32)
    products = np.zeros((channels.channels, channels.channels))
    for start in range(0, len(channels), BLOCK_SAMPLES):
        block = channels[start : start + BLOCK_SAMPLES].astype(np.float64)
        products += block.T @ block
    power = products.diagonal()
    live = power >= DEAD_CHANNEL_POWER * power.max()
    first = live.argmax()
    inverted = products[first] < -0.5 * np.sqrt(power[first] * power)
    signs = np.where(inverted, -1, 1) * live
    wanted, summed = np.sqrt(power.max() * power.sum()), signs @ products @ signs
    return (signs * (np.sqrt(wanted / summed) if summed > wanted else 1)).astype(np.float32)
