"""One gain for a whole track, and DAVE's rule for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipsplit.types import SAMPLE_RATE, Floats, Sound

BLOCK_SAMPLES = 1 << 20
HIGHEST_PEAK = 0.99

GainRule = Callable[[Sound, int], float]  # From a sound and its rate.


def blocks(sound: Sound) -> Iterator[Floats]:
    return (sound[start : start + BLOCK_SAMPLES] for start in range(0, len(sound), BLOCK_SAMPLES))


@dataclass(frozen=True)
class CappedGain:
    """The gain min(most, 0.99 / peak). DAVE calls it loudness normalisation, but it measures no loudness."""

    most: float

    def __call__(self, sound: Sound, rate: int) -> float:
        peak = max(float(np.abs(block).max()) for block in blocks(sound))
        return min(self.most, HIGHEST_PEAK / peak) if peak else self.most


@dataclass(frozen=True)
class Levelled:
    """A sound: `plain` times the gain that `rule` gives it."""

    plain: Sound
    rule: GainRule
    rate: int = SAMPLE_RATE

    @cached_property
    def gain(self) -> float:
        return self.rule(self.plain, self.rate)

    def __len__(self) -> int:
        return len(self.plain)

    def __getitem__(self, span: slice) -> Floats:
        return self.plain[span] * np.float32(self.gain)
