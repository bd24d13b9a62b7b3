"""Which part of a file is the recording."""

import math
from dataclasses import dataclass

from lipsplit.errors import ConfigError


@dataclass(frozen=True)
class Selection:
    """Times are in seconds, and streams and channels count from 1. The default is everything, as a player has it."""

    start: float = 0.0
    end: float | None = None
    audio_stream: int | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.stop:
            raise ConfigError(f"the start ({self.start} s) must be at 0 or later, and before the end ({self.stop} s)")
        for name, number in (("audio streams", self.audio_stream), ("channels", self.channel)):
            if number is not None and number < 1:
                raise ConfigError(f"{name} count from 1, so there is no number {number}")

    @property
    def stop(self) -> float:
        return math.inf if self.end is None else self.end

    @property
    def is_excerpt(self) -> bool:
        return self.start > 0 or self.end is not None


WHOLE = Selection()
