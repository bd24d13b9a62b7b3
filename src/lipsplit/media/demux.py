"""A file's packets on one timeline, through joins, jumps of the clock and an end that is missing.

One pass over the packets, without decoding, finds the timeline. Sound and picture then both follow it.
"""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from lipsplit.errors import InputError
from lipsplit.files import file_version
from lipsplit.media.clock import STEP_BACK_SECONDS, Run, close_jumps
from lipsplit.media.container import (
    ALL_BYTES,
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
MISSING_SECONDS = 0.5  # Headers round their duration.
SIZE_CHECK_SECONDS = 1.0
HEADER_BYTES = 1 << 16


@dataclass(frozen=True)
class Part:
    """One of the files that were joined; nearly always the only one.

    Attributes:
        sounds: The indices of the audio streams that have packets.
        offset: Added to a timestamp, it gives seconds on the timeline.
        shifts: For each stream's index, the packets at which its clock jumps, and what is added from there on.
    """

    extent: Extent
    sounds: Sequence[int]
    offset: float
    shifts: Mapping[int, Mapping[int, float]]

    @property
    def has_jumps(self) -> bool:
        return any(self.shifts.values())

    def packets(self, container: InputContainer, streams: Sequence[Stream]) -> Iterator[av.Packet]:
        """With the jumps taken out of their timestamps, up to the end or to the damage that the timeline reports."""
        counts, ticks = Counter[int](), Counter[int]()
        with suppress(av.FFmpegError):
            for packet in _packets(container, *streams):
                index = packet.stream_index
                if (shift := self.shifts.get(index, {}).get(counts[index])) is not None:
                    ticks[index] = round(shift / packet.time_base)
                counts[index] += 1
                move(packet, ticks[index])
                yield packet


@dataclass
class Timeline:
    """Where a file's parts lie, in seconds from the start of its earliest stream.

    Attributes:
        sizes: The picture's widths and heights, as far as key frames show them.
        in_order: Whether the picture's packets always move forwards in time, as a muxer needs.
        padded: Whether the last sound packet may decode to more than was recorded.
        warnings: What could not be read.
    """

    parts: list[Part] = field(default_factory=list)
    sound_end: float = 0.0
    picture_end: float = 0.0
    sizes: set[tuple[int, int]] = field(default_factory=set)
    in_order: bool = True
    padded: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def end(self) -> float:
        return max(self.sound_end, self.picture_end)

    @property
    def is_plain(self) -> bool:
        """Whether the picture can be copied packet for packet."""
        return len(self.parts) == 1 and not self.parts[0].has_jumps and self.in_order and len(self.sizes) <= 1


def move(packet: av.Packet, ticks: int) -> None:
    packet.pts = None if packet.pts is None else packet.pts + ticks
    packet.dts = None if packet.dts is None else packet.dts + ticks


def _packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
    guesses_times = format_name(container) in ("mpeg", "mpegts")
    for packet in container.demux(*streams):
        # The last frame before a jump may be given the time of the first one after it.
        delay = 0 if packet.pts is None or packet.dts is None else packet.pts - packet.dts
        if guesses_times and delay and not 0 < delay * packet.time_base < LONGEST_LIVE_PAUSE_SECONDS:
            packet.pts = packet.dts
        if packet.size:
            yield packet


def read_timeline(source: Source) -> Timeline:
    if isinstance(source, str | os.PathLike):
        with suppress(OSError):
            return _remembered(Path(source), file_version(Path(source)))
    return _survey(source)


@lru_cache(maxsize=16)
def _remembered(path: Path, version: object) -> Timeline:
    return _survey(path)


def _survey(source: Source) -> Timeline:
    timeline = Timeline()
    extent: Extent | None = ALL_BYTES
    while extent is not None:
        try:
            scan = _Scan(source, extent)
        except InputError:
            if not timeline.parts:
                raise
            timeline.warnings.append(f"goes on after {timeline.end:.1f} s with data that cannot be read")
            break
        if scan.following and scan.read_past_join:
            following = scan.following
            scan = _Scan(source, replace(extent, stop=following.start), find_joins=False)
            scan.following = following
        scan.add_to(timeline)
        extent = scan.following
    return timeline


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


class _Scan:
    """One pass over an extent, which ends early where another file was joined on."""

    def __init__(self, source: Source, extent: Extent, find_joins: bool = True) -> None:
        self.source, self.extent = source, extent
        self.runs, self.seen = list[Run](), dict[int, _Seen]()
        self.following: Extent | None = None
        self.sizes = set[tuple[int, int]]()
        self.read_past_join = self.broke_off = False
        self.in_order, self.reached, self.size_checked = True, 0.0, -math.inf
        with open_container(source, extent) as container:
            self.kind, self.live = format_name(container), clock_may_jump(container)
            self.origin, self.picture = origin_seconds(container), video_stream(container)
            self.sounds = {stream.index for stream in container.streams.audio}
            self.picture_index = self.picture.index if self.picture else None
            self.other_pictures = sum(bool(s.cctx and s.cctx.width) for s in video_streams(container)) > 1
            self.longest_pause = LONGEST_LIVE_PAUSE_SECONDS if self.live else LONGEST_PAUSE_SECONDS
            try:
                for packet in _packets(container):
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

    def add_to(self, timeline: Timeline) -> None:
        """Lays the part after those that the timeline has."""
        if timeline.parts and not self.runs:
            return
        close_jumps(self.runs, self.longest_pause)
        offset, shifts = timeline.end - self.origin, dict[int, dict[int, float]]()
        for run in self.runs:
            if run.shift or run.stream in shifts:
                shifts.setdefault(run.stream, {})[run.first_packet] = run.shift
            if run.stream == self.picture_index:
                timeline.picture_end = max(timeline.picture_end, run.end + run.shift + offset)
            else:
                timeline.sound_end = max(timeline.sound_end, run.end + run.shift + offset)
        timeline.parts.append(Part(self.extent, sorted(self.sounds & self.seen.keys()), offset, shifts))
        if self.other_pictures and not timeline.warnings:
            timeline.warnings.append("has several video streams, and faces are looked for only in the first")
        timeline.sizes |= self.sizes
        timeline.in_order &= self.in_order
        timeline.padded = self.kind == "mov"
        if self.reached < self.declared - MISSING_SECONDS:
            missing = self.declared - self.reached
            timeline.warnings.append(f"is cut short at {timeline.end:.1f} s, and {missing:.1f} s are missing")
        elif self.broke_off:
            timeline.warnings.append(f"is cut short or damaged at {timeline.end:.1f} s")
