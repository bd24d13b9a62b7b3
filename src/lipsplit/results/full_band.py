"""Taking a voice from 16 kHz mono back to the source's own rate and channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipsplit.timeline import around
from lipsplit.types import SAMPLE_RATE, Floats, Sound, padded_span

CUE_HZ = (3500, 7000)  # Whose the sound is here says whose it is above.
HIGHS_FROM_HZ = (6500, 7500)
NOISE_SHARE = 0.25  # What the separator left out counts for less, as some of it is the voice's.
SOLO_DB = (16.0, 22.0)  # Over the other voices.
SOLO_REACH_SECONDS = 0.2
BLOCK_SAMPLES = 30 * SAMPLE_RATE


@dataclass(frozen=True)
class Original:
    """The source's (samples, channels) at its own `rate`, and the same at 16 kHz as `mixture` and `streams`."""

    channels: Sound
    rate: int
    channels_16k: Sound
    mixture: Sound
    streams: Sound


@dataclass(frozen=True)
class FullBandSound:
    """The original itself where only this voice talks. Elsewhere the separated voice, with its share of the highs.

    Both rates are analysed in windows of one duration, so their bins are the same frequencies.
    A denoised voice does without `keeps_solos`, as the original would bring the noise back.
    """

    voice: Sound
    original: Original
    keeps_solos: bool = True

    def __len__(self) -> int:
        return len(self.original.channels)

    @cached_property
    def _gains(self) -> Floats:
        """How strong the voice is in each channel."""
        shared, energy = np.zeros(self.original.channels[0:1].size), 1e-20
        for start in range(0, len(self.voice), BLOCK_SAMPLES):
            block = slice(start, start + BLOCK_SAMPLES)
            if (voice := self.voice[block].astype(np.float64)).any():
                shared += voice @ self.original.channels_16k[block]
                energy += float(voice @ voice)
        return (shared / energy).astype(np.float32)

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(len(self))
        source, per_second = self.original, math.gcd(self.original.rate, 50)
        hop, reach = source.rate // per_second, math.ceil(SOLO_REACH_SECONDS * per_second)
        columns = range(start // hop - 2 * reach, stop // hop + 2 + 2 * reach)
        voice = _spectra(self.voice, SAMPLE_RATE // per_second, columns)
        if start >= stop or not voice.any():
            return np.zeros((max(stop - start, 0), len(self._gains)), np.float32)
        voices = _spectra(source.streams, SAMPLE_RATE // per_second, columns).sum(0, keepdims=True)
        noise = _spectra(source.mixture, SAMPLE_RATE // per_second, columns) - voices
        original = _spectra(source.channels, hop, columns)

        hz = np.arange(original.shape[-1]) * per_second / 2
        cue = slice(*(round(edge * 2 / per_second) for edge in CUE_HZ))
        own, others, rest = (np.abs(part[0]) ** 2 for part in (voice, voices - voice, noise))
        share = own[:, cue].sum(1) / ((own + others + NOISE_SHARE * rest)[:, cue].sum(1) + 1e-30)
        nearby = [around(part.sum(1), reach).sum(-1) for part in (own, others + 0.01 * rest)]
        solo = np.interp(10 * np.log10(nearby[0] / (nearby[1] + 1e-30) + 1e-30), SOLO_DB, (0, self.keeps_solos))[
            :, None
        ]

        bins = min(voice.shape[-1], original.shape[-1])
        separated = np.zeros_like(original)
        separated[..., :bins] = self._gains[:, None, None] * voice[..., :bins]
        highs = np.interp(hz, HIGHS_FROM_HZ, (0, 1))
        separated += (highs * (share[:, None] * original - separated)).astype(original.dtype)
        wave = _wave(separated + solo.astype(np.float32) * (original - separated))
        return wave[start - columns.start * hop :][: stop - start]


@dataclass(frozen=True)
class Remainder:
    """What is left of `whole` without `parts`."""

    whole: Sound
    parts: Sequence[Sound]

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, span: slice) -> Floats:
        left = self.whole[span].copy()
        for part in self.parts:
            left -= part[span]
        return left


def _window(hop: int) -> Floats:
    return np.sin(np.pi * np.arange(2 * hop) / (2 * hop)).astype(np.float32)


def _spectra(sound: Sound, hop: int, columns: range) -> np.ndarray:
    """(channels, columns, bins), on a scale that does not depend on the rate. Column i is centred on hop i."""
    start, stop = (columns.start - 1) * hop, columns.stop * hop
    block = padded_span(sound[max(start, 0) : max(stop, 0)], min(start, 0), min(start, 0) + stop - start)
    windows = sliding_window_view(block.reshape(len(block), -1).T, 2 * hop, axis=1)[:, ::hop]
    return np.fft.rfft(windows * _window(hop), norm="forward")


def _wave(spectra: np.ndarray) -> Floats:
    """(samples, channels), from the centre of the first column to that of the last."""
    hop = spectra.shape[-1] - 1
    windows = np.fft.irfft(spectra, norm="forward") * _window(hop)
    return (windows[:, :-1, hop:] + windows[:, 1:, :hop]).reshape(len(spectra), -1).T.astype(np.float32)
