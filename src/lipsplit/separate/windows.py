"""Cutting a recording into overlapping windows, and joining their streams again."""

import math
from dataclasses import dataclass

import numpy as np

from lipsplit.errors import ConfigError
from lipsplit.permutation import best_pairing
from lipsplit.types import SAMPLE_RATE, SAMPLES_PER_FRAME, Floats

LENGTH_STEP = SAMPLE_RATE // 4  # Windows of different recordings can share a batch only if they are as long.


@dataclass(frozen=True)
class Windowing:
    """How a recording is cut: windows of at most `seconds`, rounded up, that overlap by `overlap_seconds` or more.

    A recording of up to `whole_seconds` is not cut, since a wrong permutation at a join is what windows cost.
    """

    seconds: float
    overlap_seconds: float
    whole_seconds: float = 0.0

    def __post_init__(self) -> None:
        if not 0.1 <= self.overlap_seconds <= self.seconds / 4:
            raise ConfigError(f"windows of {self.seconds} s need an overlap between 0.1 s and a quarter of that")

    def at_most(self, samples: int) -> Windowing:
        """The same, with no window longer than `samples`."""
        limit = samples // LENGTH_STEP * LENGTH_STEP / SAMPLE_RATE
        return Windowing(min(self.seconds, limit), min(self.overlap_seconds, limit / 4), min(self.whole_seconds, limit))

    def spans(self, samples: int) -> list[slice]:
        """The windows, equally long and evenly spread so that none is a short remnant."""
        overlap = round(self.overlap_seconds * SAMPLE_RATE)
        count = max(math.ceil((samples - overlap) / (round(self.seconds * SAMPLE_RATE) - overlap)), 1)
        length = whole_steps(math.ceil((samples + (count - 1) * overlap) / count))
        if samples <= max(length, self.whole_seconds * SAMPLE_RATE):
            return [slice(0, samples)]
        return [slice(start, start + length) for start in np.linspace(0, samples - length, count, dtype=int).tolist()]


def whole_steps(samples: int) -> int:
    return math.ceil(samples / LENGTH_STEP) * LENGTH_STEP


@dataclass(frozen=True)
class WindowBoundary:
    """Where two windows meet, and by how much they agree better as joined than swapped, from 0 to 1."""

    frame: int
    agreement: float


class Stitcher:
    """Overlap-add with permutation alignment: takes each window's (sources, samples), and gives the final samples."""

    def __init__(self, spans: list[slice]) -> None:
        self.boundaries: list[WindowBoundary] = []
        self._following_starts = iter([span.start for span in spans[1:]] + [spans[-1].stop])
        self._start = 0
        self._tail: Floats | None = None
        self._previous_power = 0.0

    def add(self, streams: Floats) -> Floats:
        power = float(np.square(streams, dtype=np.float64).mean())
        if self._tail is not None:
            shared = self._tail.shape[1]
            head, tail = streams[:, :shared].astype(np.float64), self._tail.astype(np.float64)
            pairing = best_pairing(head @ tail.T)
            # An overlap that is faint beside the windows' speech says little, however well it agrees.
            faint = 0.03 * shared * max(power, self._previous_power)
            agreement = 2 * pairing.margin / (np.square(head).sum() + np.square(tail).sum() + faint + 1e-30)
            self.boundaries.append(
                WindowBoundary((self._start + shared // 2) // SAMPLES_PER_FRAME, min(float(agreement), 1.0))
            )
            streams = streams[list(pairing.rows)]
            fade = np.sin(np.linspace(0, np.pi / 2, shared, dtype=np.float32)) ** 2
            streams[:, :shared] = streams[:, :shared] * fade + self._tail * (1 - fade)
        final = next(self._following_starts) - self._start
        self._start, self._tail, self._previous_power = self._start + final, streams[:, final:], power
        return streams[:, :final]
