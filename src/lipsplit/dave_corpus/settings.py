"""The shape of configs/corpus/dave.yaml, which holds the values and says what they mean."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from lipsplit.errors import ConfigError
from lipsplit.settings import dotted


@dataclass
class Screening:
    seconds: list[float]
    least_snr_db: float
    most_silence: float
    longest_pause_seconds: float


@dataclass
class Pairing:
    embedder: str
    weights: str
    most_similar: float


@dataclass
class Synthetic:
    count: int
    seconds: list[float]
    gain_db: list[float]
    test_count: int
    test_speaker_share: float


@dataclass
class Rooms:
    share: float
    count: int
    length_metres: list[float]
    width_metres: list[float]
    height_metres: list[float]
    rt60_seconds: list[float]


@dataclass
class Noise:
    root: str | None
    snr_db: list[float]


@dataclass
class Remix:
    root: str
    tracks: list[int] | None
    count: int
    validation_share: float


@dataclass
class Replay:
    root: str | None
    count: int


@dataclass
class Settings:
    name: str
    seed: int
    root: str
    meetings: dict[str, str | None]
    screening: Screening
    pairing: Pairing
    synthetic: Synthetic
    rooms: Rooms
    noise: Noise
    remix: Remix
    replay: Replay

    def flat(self) -> dict[str, Any]:
        """By the names that they have on the command line."""
        return dict(dotted(asdict(self), "corpus."))


# By how a setting's name ends: the least and the most that it may be.
LIMITS = {
    "seed": (0, 2**32),
    "rooms.count": (1, 10**6),
    "count": (0, 10**8),
    "share": (0, 1),
    "most_silence": (0, 1),
    "most_similar": (-1, 1),
    "rt60_seconds": (0.05, 1.5),
    "seconds": (0.25, 120),
    "metres": (2, 50),
    "db": (-100, 100),
}


def read_settings(corpus: DictConfig) -> Settings:
    given = OmegaConf.to_container(corpus, resolve=True)
    settings = cast(Settings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), given)))
    for name, value in settings.flat().items():
        if isinstance(value, list) and not name.endswith("tracks") and (len(value) != 2 or value[0] > value[1]):
            raise ConfigError(f"{name} must be [lowest,highest], not {value}")
        if isinstance(value, int | float | list):
            low, high = next((limit for end, limit in LIMITS.items() if name.endswith(end)), (-math.inf, math.inf))
            if not all(low <= number <= high for number in (value if isinstance(value, list) else [value])):
                raise ConfigError(f"{name} must be from {low} to {high}, not {value}")
    return settings


def folder_of(root: str) -> Path:
    return Path(root).expanduser().absolute()
