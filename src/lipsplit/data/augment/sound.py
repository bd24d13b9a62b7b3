"""Making one studio voice sound like many people, in many rooms, after an imperfect separator.

Everything takes and gives (batch, samples), and needs no data beside the batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.types import SAMPLE_RATE

FFT_SIZE, HOP = 512, 256
ENVELOPE_BINS = 9  # About 280 Hz: wide enough to blur a voice's harmonics, and narrow enough to keep its formants.
SWELL_STEP = 64
ROOM_SAMPLES = SAMPLE_RATE // 2


def sample_at(values: Tensor, positions: Tensor) -> Tensor:
    """Linear interpolation of (batch, ..., length) at (batch, count) positions; the ends repeat."""
    positions = positions.clamp(0, values.shape[-1] - 1).view(len(values), *[1] * (values.ndim - 2), -1)
    before = positions.long().clamp_max(max(values.shape[-1] - 2, 0)).expand(*values.shape[:-1], -1)
    after = (before + 1).clamp_max(values.shape[-1] - 1)
    return torch.lerp(values.gather(-1, before), values.gather(-1, after), positions - before)


def revoice(waves: Tensor, rng: Rng) -> Tensor:
    """The same words at another pitch and from another throat, as a vocoder would say them."""
    batch, samples = waves.shape
    pitch = rng.log_uniform(85, 280, batch, 1) * _swell(waves, rng, 0.12)
    pulses = F.pad(torch.cumsum(pitch.double() / SAMPLE_RATE, 1).floor().diff(), (1, 0)).float()
    source = _spectra(unit_power(pulses - pulses.mean(1, keepdim=True)) + 0.3 * rng.normal(batch, samples))
    bins = torch.arange(source.shape[1]) / rng.log_uniform(0.9, 1.25, batch, 1)
    envelope = sample_at(_envelope(_spectra(waves)).mT, bins).mT
    return _waves(source * (envelope / _envelope(source).clamp_min(1e-6)), samples)


def add_rooms(waves: Tensor, rng: Rng) -> Tensor:
    """A direct path and a decaying tail of noise, with RT60 up to 0.8 s."""
    batch, samples = waves.shape
    seconds = torch.arange(ROOM_SAMPLES) / SAMPLE_RATE
    response = rng.normal(batch, ROOM_SAMPLES) * 1000 ** (-seconds / rng.uniform(0.1, 0.8, batch, 1))
    response *= rng.decibels(-15, 5, batch, 1) / response.norm(dim=1, keepdim=True)
    response[:, 0] = 1
    size = 1 << (samples + ROOM_SAMPLES).bit_length()
    return torch.fft.irfft(torch.fft.rfft(waves, size) * torch.fft.rfft(response, size), size)[:, :samples]


def add_leakage(waves: Tensor, rng: Rng, loudest_db: float) -> Tensor:
    """Some of the next item's voice, coming and going."""
    batch, samples = waves.shape
    waves = unit_power(waves)
    other = unit_power(waves.roll((1, samples // 3), (0, 1)) * _swell(waves, rng, 0.7))
    return waves + other * rng.decibels(-40, loudest_db, batch, 1)


def colour_and_add_noise(waves: Tensor, rng: Rng) -> Tensor:
    """A microphone's response, a separator's holes in time and frequency, noise, and sometimes a low cut-off."""
    batch, samples = waves.shape
    spectra = _spectra(unit_power(waves))
    _, bins, columns = spectra.shape
    position = torch.linspace(0, 1, bins)
    warped = position.sqrt().expand(batch, -1) * (bins - 1)

    def response(decibels: float) -> Tensor:
        curve = sample_at(rng.wander(bins, bins / 6, batch), warped) + rng.normal(batch, 1) * (2 * position - 1)
        return 10 ** (decibels * curve[..., None] / 20)

    holes = F.interpolate(rng.normal(batch, 1, 6, columns // 8 + 2), (bins, columns), mode="bilinear")[:, 0]
    spectra = spectra * (response(5) * torch.exp(holes * rng.uniform(0, 0.6, batch, 1, 1)))
    colour = response(6) / (position[:, None] + 0.02) ** rng.uniform(0, 1, batch, 1, 1)
    swell = torch.exp(rng.wander(columns, 12, batch, 1) * rng.uniform(0, 0.8, batch, 1, 1))
    noise = torch.view_as_complex(rng.normal(batch, bins, columns, 2)) * (colour * swell)
    level = _norms(spectra) / _norms(noise) * rng.decibels(-50, -8, batch, 1, 1)
    passed = position[:, None] <= rng.uniform(0.42, 3, batch, 1, 1)
    return _waves((spectra + level * noise) * passed, samples)


def _swell(waves: Tensor, rng: Rng, depth: float) -> Tensor:
    """A factor around 1 that changes about three times a second."""
    batch, samples = waves.shape
    coarse = torch.exp(depth * rng.wander(-(-samples // SWELL_STEP), SAMPLE_RATE / SWELL_STEP / 3, batch))
    return coarse[..., None].expand(-1, -1, SWELL_STEP).flatten(1)[:, :samples]


def _norms(spectra: Tensor) -> Tensor:
    return torch.view_as_real(spectra).square().sum((1, 2, 3)).sqrt()[:, None, None]


def unit_power(waves: Tensor) -> Tensor:
    return waves / waves.square().mean(1, keepdim=True).sqrt().clamp_min(1e-8)


def _spectra(waves: Tensor) -> Tensor:
    return torch.stft(waves, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE), return_complex=True)


def _waves(spectra: Tensor, samples: int) -> Tensor:
    return torch.istft(spectra, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE), length=samples)


def _envelope(spectra: Tensor) -> Tensor:
    power = spectra.real.square() + spectra.imag.square()
    return F.avg_pool1d(power.mT, ENVELOPE_BINS, 1, ENVELOPE_BINS // 2, count_include_pad=False).mT.sqrt()
