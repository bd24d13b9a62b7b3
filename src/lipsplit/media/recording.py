"""Where a recording's sound and frames come from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lipsplit.media.audio import check_sound, read_sound
from lipsplit.media.channels import Channel
from lipsplit.media.container import Source, open_container, source_name, source_path, video_stream
from lipsplit.media.decode import decode_streams, resampled
from lipsplit.media.downmix import MonoSound
from lipsplit.media.selection import WHOLE, Selection
from lipsplit.media.video import VideoFrames, check_picture, check_size
from lipsplit.types import SAMPLE_RATE, Floats, FrameSource, Sound

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """Sound and picture on one timeline, both read a span at a time.

    An audio file has no picture, and a recording that was built from arrays has no source either.

    Attributes:
        warnings: What could not be read or was left out, as sentences about the file. Later stages add theirs.
        own_microphones: Whether the voices are taken from a microphone each. `sound` is then no better than they are.
    """

    sound: Sound
    picture: FrameSource | None = None
    source: Source | None = None
    selection: Selection = WHOLE
    warnings: list[str] = field(default_factory=list)
    own_microphones: bool = False

    @property
    def name(self) -> str:
        return "<clip>" if self.source is None else source_name(self.source)

    @property
    def path(self) -> Path | None:
        return None if self.source is None else source_path(self.source)

    @property
    def audio_streams(self) -> tuple[int, ...]:
        """Those of the file that are heard in `sound`, counting from 1."""
        return self.sound.streams if isinstance(self.sound, MonoSound) else ()

    def warn(self, message: str) -> None:
        """Tells the user, and keeps it for the result."""
        log.warning("%s: %s", self.name, message)
        self.warnings.append(message)

    def original(self, rate: int | None = None, mono: bool = True) -> tuple[Sound, int]:
        """The sound again at `rate`, by default the source's own, which is returned too.

        With `mono` it is the downmix that `sound` is. Otherwise it is (samples, channels) as they were recorded.
        """
        if self.source is None or not isinstance(self.sound, MonoSound):
            samples = resampled(self.sound, SAMPLE_RATE, rate := rate or SAMPLE_RATE)
            return (Channel(1, samples, 0, rate) if mono else samples), rate
        if rate is None:
            with open_container(self.source) as container:
                rate = max(container.streams.audio[number - 1].cctx.rate for number in self.audio_streams)
        streams = {channel.stream: channel.samples for channel in self.sound.heard}
        if rate != SAMPLE_RATE:
            decoded = decode_streams(self.source, self.audio_streams, self.selection, rate)
            streams = {stream.number: stream.samples for stream in decoded}
        if mono:
            return MonoSound(
                [replace(each, samples=streams[each.stream], rate=rate) for each in self.sound.heard]
            ), rate
        channel = self.selection.channel
        return _AddedStreams(list(streams.values()), slice(channel - 1, channel) if channel else slice(None)), rate


@dataclass(frozen=True)
class _AddedStreams:
    """Streams of (samples, channels) in the layout of the widest. A mono one goes to both of its first channels."""

    streams: Sequence[Sound]
    columns: slice

    def __len__(self) -> int:
        return len(self.streams[0])

    def __getitem__(self, span: slice) -> Floats:
        total, *others = sorted((stream[span] for stream in self.streams), key=lambda block: -block.shape[1])
        for block in others:
            total[:, : max(block.shape[1], 2)] += block
        return total[:, self.columns]


def check_recording(source: Source, selection: Selection = WHOLE) -> bool:
    """Refuses what the headers alone show to be unusable. Says whether there is a picture."""
    with open_container(source) as container:
        check_sound(container, source, selection)
        if (stream := video_stream(container)) is not None:
            check_picture(stream, source_name(source))
        return stream is not None


def open_recording(source: Source, selection: Selection = WHOLE) -> Recording:
    picture = VideoFrames(source, selection.start) if check_recording(source, selection) else None
    for size in picture.timeline.sizes if picture else ():
        check_size(*size, source_name(source))
    sound = read_sound(source, selection)
    return Recording(sound, picture, source, selection, list(sound.warnings))
