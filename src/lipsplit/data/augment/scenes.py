"""Turning dry speech and noise into recordings of two people in a room, in torch, on whichever device holds them."""

from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.data.augment.sound import sample_at, unit_power
from lipsplit.settings import Settings
from lipsplit.types import SAMPLE_RATE

EDGE_SAMPLES = 100  # Of a voice coming in or stopping.
COLOUR_KNOTS = 8
EARLY_SECONDS = 0.05  # Until then a room's reflections are still few.
DAMPED_ABOVE_HZ = 3000
CODEC_FFT_SIZE = 320


type Probability = Annotated[float, Field(ge=0, le=1)]


class Scenes(Settings):
    """An augmentation that puts two dry voices in a room. `configs/scenes/default.yaml` explains the fields."""

    speed_change: float = Field(ge=0, lt=1)
    level_gap_db: float = Field(ge=0)
    pause_share: Probability
    together_share: Probability
    alone_share: Probability
    room_share: Probability
    rt60_seconds: tuple[PositiveFloat, PositiveFloat]
    direct_db: tuple[float, float]
    snr_db: tuple[float, float]
    narrow_share: Probability
    codec_share: Probability

    def dry_samples(self, samples: int) -> int:
        """How much speech it takes to fill `samples` at the highest speed."""
        return int(samples * (1 + self.speed_change)) + 2

    def __call__(self, speech: Tensor, noise: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
        """The mixtures, and the references: each voice as it reaches the microphone, with no noise.

        Args:
            speech: (batch, 2, dry samples).
            noise: (batch, samples). Where it is silent, and for half of the rest, coloured hiss takes its place.
        """
        with torch.device(speech.device):
            batch, samples = noise.shape
            size = 1 << (samples + self._room_samples).bit_length()
            hz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)
            cut_off = torch.where(
                rng.chance(self.narrow_share, batch, 1, 1), rng.uniform(3400, 7600, batch, 1, 1), 9000
            )
            microphone = _colours(hz, 5, rng, batch, 1) * torch.sigmoid((cut_off - hz) / 60)

            def heard(waves: Tensor, response: Tensor) -> Tensor:
                return torch.fft.irfft(torch.fft.rfft(waves, size) * response * microphone, size)[..., :samples]

            rooms = torch.where(rng.chance(self.room_share, batch, 1, 1), self._rooms(batch, hz, rng), 1)
            voices = heard(self._turns(speech, samples, rng), rooms * _colours(hz, 2, rng, batch, 2))
            voices = voices / voices.sum(1).std(-1).clamp_min(1e-4)[:, None, None]

            recorded = rng.chance(0.5, batch, 1) & (noise.std(1, keepdim=True) > 0)
            tint = torch.where(recorded[..., None], 1, _colours(hz, 15, rng, batch, 1))
            background = heard(torch.where(recorded, noise, rng.normal(batch, samples))[:, None], tint)[:, 0]
            mixtures = voices.sum(1) + unit_power(background) / rng.decibels(*self.snr_db, batch, 1)
            return torch.where(rng.chance(self.codec_share, batch, 1), _coded(mixtures, rng), mixtures), voices

    @property
    def _room_samples(self) -> int:
        return round(self.rt60_seconds[1] * SAMPLE_RATE)

    def _turns(self, speech: Tensor, samples: int, rng: Rng) -> Tensor:
        """Each voice at its own speed and level, and talking for all of the time or some of it."""
        batch, time = len(speech), torch.arange(samples)
        speeds = rng.uniform(1 - self.speed_change, 1 + self.speed_change, 2 * batch, 1)
        voices = unit_power(sample_at(speech.flatten(0, 1), time * speeds)).view(batch, 2, samples)
        moments, starting = rng.uniform(0.15, 0.85, batch, 2, 1) * samples, rng.chance(0.5, batch, 2, 1)
        gates = torch.sigmoid((time - moments) / EDGE_SAMPLES * torch.where(starting, 1, -1))
        apart = torch.where(rng.chance(self.pause_share, batch, 2, 1), gates, 1)
        gates = torch.where(rng.chance(self.together_share, batch, 1, 1), gates[:, :1], apart)
        # Small gaps are the commonest, and the hardest.
        levels = rng.decibels(-self.level_gap_db / 2, self.level_gap_db / 2, batch, 2, 1)
        present = ~rng.chance(self.alone_share, batch, 1, 1) | (torch.arange(2) == 0)[:, None]
        return voices * gates * levels * present

    def _rooms(self, batch: int, hz: Tensor, rng: Rng) -> Tensor:
        """(batch, 2, bins): two paths through one room, each a direct sound and a tail of thickening reflections."""
        seconds, size = torch.arange(self._room_samples) / SAMPLE_RATE, 2 * (len(hz) - 1)
        rt60 = rng.uniform(*self.rt60_seconds, batch, 1, 1)
        density = (seconds / EARLY_SECONDS).square().clamp(1e-3, 1)
        reflections = rng.normal(batch, 2, len(seconds)) * (rng.uniform(0, 1, batch, 2, len(seconds)) < density)
        reflections = reflections / density.sqrt() * (seconds > 0.001)
        low, high = (
            torch.fft.rfft(reflections * 1000 ** (-seconds / decay), size)
            for decay in (rt60, rt60 * rng.uniform(0.5, 1, batch, 1, 1))
        )
        tails = low + (high - low) * torch.sigmoid((hz - DAMPED_ABOVE_HZ) / 800)
        tails = tails / tails.abs().square().mean(-1, keepdim=True).sqrt()
        direct = rng.decibels(*self.direct_db, batch, 1, 1) * rng.decibels(-3, 3, batch, 2, 1)
        return (direct + tails) / (direct.square() + 1).sqrt()


def _colours(hz: Tensor, depth_db: float, rng: Rng, batch: int, channels: int) -> Tensor:
    """(batch, channels, bins): smooth frequency responses, some flat and some far from it."""
    knots = rng.normal(batch, channels, COLOUR_KNOTS) * depth_db * rng.uniform(0, 1, batch, 1, 1)
    return 10 ** (sample_at(knots, ((hz / hz[-1]).sqrt() * (COLOUR_KNOTS - 1)).expand(batch, -1)) / 20)


def _coded(mixtures: Tensor, rng: Rng) -> Tensor:
    """As a transform codec does it: each frame's spectrum is rounded, coarsely where it is loud, which leaves holes."""
    window = torch.hann_window(CODEC_FFT_SIZE).sqrt()
    hop, samples = CODEC_FFT_SIZE // 2, mixtures.shape[1]
    frames = F.pad(mixtures, (hop, 2 * hop)).unfold(1, CODEC_FFT_SIZE, hop)
    spectra = torch.view_as_real(torch.fft.rfft(frames * window))
    envelope = F.avg_pool1d(spectra.square().mean(-1), 15, 1, 7).sqrt()
    step = envelope[..., None] * rng.uniform(0.2, 1, len(mixtures), 1, 1, 1) + 1e-8
    frames = torch.fft.irfft(torch.view_as_complex((spectra / step).round() * step)) * window
    return (frames[:, 1:, :hop] + frames[:, :-1, hop:]).flatten(1)[:, :samples]
