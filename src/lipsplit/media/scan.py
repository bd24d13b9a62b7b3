"""Reading the packets of a file without decoding them, for their times and for where the file goes on."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Stream

from lipsplit.media.clock import STEP_BACK_SECONDS, Run
from lipsplit.media.container import (
    Extent,
    Source,
    clock_may_jump,
    format_name,
    open_bytes,
    open_container,
    origin_seconds,
    start_seconds,
    video_stream,
    video_streams,
)
from lipsplit.media.joins import header_at_jump, rest_of_file

# Longer than this with no packet in any stream, the clock has jumped. The first is FFmpeg's own threshold.
LONGEST_LIVE_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 10, 1800
CODEC_PADDING_SECONDS = 0.15
SIZE_CHECK_SECONDS = 1.0
HEADER_BYTES = 1 << 16


def read_packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
    guesses_times = format_name(container) in ("mpeg", "mpegts")
    for packet in container.demux(*streams):
        # The last frame before a jump may be given the time of the first one after it.
        delay = 0 if packet.pts is None or packet.dts is None else packet.pts - packet.dts
        if guesses_times and delay and not 0 < delay * packet.time_base < LONGEST_LIVE_PAUSE_SECONDS:
            packet.pts = packet.dts
        if packet.size:
            yield packet


@dataclass
class _Seen:
    """What has come of one stream so far. Positions are in bytes."""

    first_position: int
    position: int = 0
    size: int = 0
    packets: int = 0
    clock: float = -math.inf
    due: float = math.nan
    run: Run | None = None


class Scan:
    """One pass over an extent, which ends early where another file was joined on.

    Attributes:
        runs: Of the audio streams and the picture, in the order of their first packets.
        following: Where the file goes on, if it does.
        read_past_join: Whether packets of what follows were noted, so that the extent must be scanned again.
        reached, declared: In seconds, the end of the last packet and the length that the header gives, or 0.
    """

    def __init__(self, source: Source, extent: Extent, find_joins: bool = True) -> None:
        self.source, self.extent = source, extent
        self.runs, self.seen = list[Run](), dict[int, _Seen]()
        self.following: Extent | None = None
        self.sizes = set[tuple[int, int]]()
        self.read_past_join = self.broke_off = False
        self.in_order, self.size_checked = True, -math.inf
        self.reached = self.declared = 0.0
        with open_container(source, extent) as container:
            self.kind, self.live = format_name(container), clock_may_jump(container)
            self.origin, self.picture = origin_seconds(container), video_stream(container)
            self.sounds = {stream.index for stream in container.streams.audio}
            self.picture_index = self.picture.index if self.picture else None
            self.other_pictures = sum(bool(s.cctx and s.cctx.width) for s in video_streams(container)) > 1
            self.longest_pause = LONGEST_LIVE_PAUSE_SECONDS if self.live else LONGEST_PAUSE_SECONDS
            try:
                for packet in read_packets(container):
                    jumped_from = self._note(packet)
                    leads = packet.stream_index == self.picture_index or self.picture is None
                    if jumped_from is not None and leads and find_joins and packet.pos:
                        self.following = header_at_jump(source, container, extent, jumped_from, packet.pos)
                        if self.following:
                            self.read_past_join = True
                            return
            except av.FFmpegError:
                self.broke_off = True
            if find_joins and self.seen:
                self._look_past_the_end(container)
            self.broke_off &= self.following is None
            self._read_declared_length(container)

    def _note(self, packet: av.Packet) -> int | None:
        """If the packet's clock has jumped, gives a position before the jump."""
        index, tick = packet.stream_index, float(packet.time_base or 0)
        shown = packet.dts if packet.pts is None else packet.pts
        start = math.nan if shown is None or packet.is_discard else shown * tick
        end = start + (packet.duration or 0) * tick
        self.reached = max(self.reached, end)
        if index not in self.sounds and index != self.picture_index:
            return None
        seen = self.seen.get(index) or self.seen.setdefault(index, _Seen(packet.pos or 0))
        before, seen.packets = seen.position, seen.packets + 1
        if packet.pos is not None:
            seen.position, seen.size = packet.pos, packet.size
        if math.isnan(start):
            return None
        clock = start if packet.dts is None else packet.dts * tick
        # Matroska has no decoding times, and those that FFmpeg makes up for reordered frames may step back.
        may_step_back = index in self.sounds or self.live or packet.is_keyframe
        gap, seen.due = clock - seen.due, clock + end - start
        jumped = gap > self.longest_pause or (gap < -STEP_BACK_SECONDS and clock < seen.clock + 1e-9 and may_step_back)
        if index == self.picture_index:
            self.in_order &= clock > seen.clock or not self.live
            self._note_size(packet, clock)
        seen.clock = clock
        if seen.run is None or jumped:
            self.runs.append(run := Run(index, seen.packets - 1, start, end))
            seen.run = run
        seen.run.start, seen.run.end = min(seen.run.start, start), max(seen.run.end, end)
        # A header's own packets may have come out before this one.
        return max(before - HEADER_BYTES, seen.first_position + 1) if jumped else None

    def _note_size(self, packet: av.Packet, clock: float) -> None:
        assert self.picture is not None
        if packet.is_keyframe and self.picture.cctx and abs(clock - self.size_checked) >= SIZE_CHECK_SECONDS:
            # An MP4's header describes all of its frames, which saves most files this decoding.
            if self.kind != "mov":
                with suppress(av.FFmpegError):
                    self.picture.decode(packet)
            if self.picture.cctx.width:
                self.sizes.add((self.picture.cctx.width, self.picture.cctx.height))
            self.size_checked = clock

    def _look_past_the_end(self, container: InputContainer) -> None:
        """Streams that start only after the first one has ended may be those of a joined file."""
        first = min(self.seen.values(), key=lambda seen: seen.first_position)
        ends = {i: seen.position + seen.size for i, seen in self.seen.items() if seen.first_position <= first.position}
        self.following = rest_of_file(self.source, container, self.extent, ends)
        self.read_past_join = self.live and self.kind != "ogg"

    def _read_declared_length(self, container: InputContainer) -> None:
        # Other formats estimate their duration, so falling short of it proves nothing.
        knows = container.duration_estimation_method == "stream" and self.kind != "ogg"
        self.declared = (container.duration or 0) / av.time_base if knows else 0.0
        # FFmpeg fits the duration of a WAV or an AVI to the size of the file. A writer to a pipe puts in a huge size.
        with open_bytes(self.source, self.extent) as file:
            head = file.read(8)
        self.broke_off |= head[:4] == b"RIFF" and file.size < int.from_bytes(head[4:], "little") < 2**31 - 2**16
        for stream in container.streams.audio if self.kind == "mov" else ():
            if stream.duration and (seen := self.seen.get(stream.index)) and seen.run:
                unpadded = start_seconds(stream) + float(stream.duration * stream.time_base)
                seen.run.end = unpadded if abs(seen.run.end - unpadded) < CODEC_PADDING_SECONDS else seen.run.end
