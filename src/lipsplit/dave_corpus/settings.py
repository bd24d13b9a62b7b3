"""The settings of `prepare.py`. configs/prepare.yaml and configs/corpus/dave.yaml say what they mean."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from lipsplit.data.stored_corpus import Subset
from lipsplit.metrics.recogniser import RecogniserSettings
from lipsplit.settings import Settings, UserPath, dotted


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"must be [lowest,highest], not {list(bounds)}")
    return bounds


type Range[T] = Annotated[tuple[T, T], AfterValidator(_ascending)]
type Share = Annotated[float, Field(ge=0, le=1)]
type Count = Annotated[int, Field(ge=0, le=10**8)]
type Seconds = Annotated[float, Field(ge=0.25, le=120)]
type Metres = Annotated[float, Field(ge=2, le=50)]
type Decibels = Annotated[float, Field(ge=-100, le=100)]


class ScreeningSettings(Settings):
    seconds: Range[Seconds]
    least_snr_db: Decibels
    most_silence: Share
    longest_pause_seconds: Seconds


class PairingSettings(Settings):
    embedder: Literal["wespeaker", "voiceprint"]
    weights: str
    most_similar: float = Field(ge=-1, le=1)


class SyntheticSettings(Settings):
    count: Count
    seconds: Range[Seconds]
    gain_db: Range[Decibels]
    test_count: Count
    test_speaker_share: Share


class RoomSettings(Settings):
    share: Share
    count: int = Field(ge=1, le=10**6)
    length_metres: Range[Metres]
    width_metres: Range[Metres]
    height_metres: Range[Metres]
    rt60_seconds: Range[Annotated[float, Field(ge=0.05, le=1.5)]]


class NoiseSettings(Settings):
    root: str | None
    snr_db: Range[Decibels]


class RemixSettings(Settings):
    root: str
    tracks: Annotated[list[Literal[1, 2]], Field(min_length=1)] | None
    count: Count
    validation_share: Share


class ReplaySettings(Settings):
    root: str | None
    count: Count


class DaveCorpusSettings(Settings):
    name: str
    seed: int = Field(ge=0, le=2**32)
    root: str
    meetings: dict[Literal["alimeeting", "misp", "aishell4"], str | None]
    screening: ScreeningSettings
    pairing: PairingSettings
    synthetic: SyntheticSettings
    rooms: RoomSettings
    noise: NoiseSettings
    remix: RemixSettings
    replay: ReplaySettings

    def flat(self) -> dict[str, Any]:
        """The settings by the names that they have on the command line."""
        return dict(dotted(self.model_dump(mode="json"), "corpus."))


class PrepareSettings(Settings):
    corpus: DaveCorpusSettings
    recogniser: RecogniserSettings
    out: UserPath
    transcribe: bool
    wavs: list[Subset]
    workers: NonNegativeInt | None
    device: str
    devices: PositiveInt
    batch_size: PositiveInt


def folder_of(root: str) -> Path:
    return Path(root).expanduser().absolute()
