"""The random crops and spectrogram images that UTMOSv2 looks at, with a gradient to the waveform."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.slaney import slaney_filters
from lipsplit.types import SAMPLE_RATE

WAVE_CROP_SAMPLES, IMAGE_CROP_SAMPLES = 3 * SAMPLE_RATE, int(1.4 * SAMPLE_RATE)
IMAGE_CROPS = 2
WINDOWS = (4096, 2048, 1024, 512)
FFT_SIZE, HOP, BANDS = 4096, 32, 512
RANGE_DB = 80
BLEND_BETA = 0.4


class UtmosInputs(nn.Module):
    """UTMOSv2's inputs: one wave (samples,) to a crop (48000,) and grey images (crops, windows, size, size).

    Random numbers are drawn in upstream's order, so `RandomState(n)` equals its `numpy.random.seed(n)`.
    """

    filters: Tensor

    def __init__(self, image_size: int = 512) -> None:
        super().__init__()
        self.image_size = image_size
        self.register_buffer("filters", torch.from_numpy(slaney_filters(FFT_SIZE, BANDS)), persistent=False)

    def forward(self, wave: Tensor, random: np.random.RandomState) -> tuple[Tensor, Tensor]:
        with torch.autocast(wave.device.type, enabled=False):
            wave = wave.float()
            wave_crop = _crop(wave, WAVE_CROP_SAMPLES, random)
            images = []
            for _ in range(IMAGE_CROPS):
                crop = _crop(wave, IMAGE_CROP_SAMPLES, random)
                for window in WINDOWS:
                    # Upstream leaves this augmentation on at inference, so it is part of the score.
                    other = _crop(wave, IMAGE_CROP_SAMPLES, random)
                    share = random.beta(BLEND_BETA, BLEND_BETA)
                    images.append(torch.lerp(self._image(other, window), self._image(crop, window), share))
            stacked = torch.stack(images).unflatten(0, (IMAGE_CROPS, len(WINDOWS)))
            return wave_crop, F.interpolate(stacked, self.image_size, mode="bilinear", antialias=True)

    def _image(self, crop: Tensor, window: int) -> Tensor:
        hann = torch.hann_window(window, device=crop.device)
        spectra = torch.stft(crop, FFT_SIZE, HOP, window, hann, pad_mode="constant", return_complex=True)
        decibels = 10 * (self.filters @ (spectra.real.square() + spectra.imag.square())).clamp_min(1e-10).log10()
        return (1 + (decibels - decibels.max()) / RANGE_DB).clamp_min(0)


def _crop(wave: Tensor, samples: int, random: np.random.RandomState) -> Tensor:
    if len(wave) <= samples:
        wave = wave.repeat(samples // len(wave) + 1)
    start = random.randint(len(wave) - samples)
    return wave[start : start + samples]
