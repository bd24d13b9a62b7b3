"""A file's packets on one timeline, through joins, jumps of the clock and an end that is missing.

One pass over the packets, without decoding, finds the timeline. Sound and picture then both follow it.
"""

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
from lipsplit.media.clock import close_jumps
from lipsplit.media.container import (
    ALL_BYTES,
    Extent,
    Source,
)
from lipsplit.media.scan import Scan, read_packets

MISSING_SECONDS = 0.5  # Headers round their duration.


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
            for packet in read_packets(container, *streams):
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

    def add(self, scan: Scan) -> None:
        """Lays a part after those that are there."""
        if self.parts and not scan.runs:
            return
        close_jumps(scan.runs, scan.longest_pause)
        offset, shifts = self.end - scan.origin, dict[int, dict[int, float]]()
        for run in scan.runs:
            if run.shift or run.stream in shifts:
                shifts.setdefault(run.stream, {})[run.first_packet] = run.shift
            if run.stream == scan.picture_index:
                self.picture_end = max(self.picture_end, run.end + run.shift + offset)
            else:
                self.sound_end = max(self.sound_end, run.end + run.shift + offset)
        self.parts.append(Part(scan.extent, sorted(scan.sounds & scan.seen.keys()), offset, shifts))
        self.sizes |= scan.sizes
        self.in_order &= scan.in_order
        self.padded = scan.kind == "mov"
        if scan.other_pictures and len(self.parts) == 1:
            self.warnings.append("has several video streams, and faces are looked for only in the first")
        if scan.reached < scan.declared - MISSING_SECONDS:
            missing = scan.declared - scan.reached
            self.warnings.append(f"is cut short at {self.end:.1f} s, and {missing:.1f} s are missing")
        elif scan.broke_off:
            self.warnings.append(f"is cut short or damaged at {self.end:.1f} s")


def move(packet: av.Packet, ticks: int) -> None:
    packet.pts = None if packet.pts is None else packet.pts + ticks
    packet.dts = None if packet.dts is None else packet.dts + ticks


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
            scan = Scan(source, extent)
        except InputError:
            if not timeline.parts:
                raise
            timeline.warnings.append(f"goes on after {timeline.end:.1f} s with data that cannot be read")
            break
        if scan.following and scan.read_past_join:
            following = scan.following
            scan = Scan(source, replace(extent, stop=following.start), find_joins=False)
            scan.following = following
        timeline.add(scan)
        extent = scan.following
    return timeline
