"""Taking the two streams from 16 kHz mono back to the source's own rate, and if asked its channels.

A stream becomes the original itself where only that voice talks. Elsewhere it stays as it was separated, and gets its
share of the original's highs. Both rates are analysed in windows of one duration, so their bins are the same
frequencies.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipsplit.errors import ConfigError
from lipsplit.media.spool import Spool
from lipsplit.progress import Progress
from lipsplit.results.diarization import Diarization
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Floats, Sound, padded_span

CUE_HZ = (3500, 7000)  # Whose the sound is here says whose it is above.
HIGHS_FROM_HZ = (6500, 7500)
# What the separator left out counts for less than another voice, as some of it is this one's.
NOISE_IN_THE_CUE, NOISE_IN_A_SOLO = 0.25, 0.01
SOLO_DB = (16.0, 22.0)  # Over the other voice.
SOLO_REACH_SECONDS = 0.2
BLOCK_SECONDS = 8
LOWEST_RATE, HIGHEST_RATE = 8_000, 192_000

type Spectra = NDArray[np.complex64]


@dataclass(frozen=True)
class FullBand:
    """`original` is at `rate`, mono or (samples, channels). `mixture` and the (samples, 2) `streams` are at 16 kHz.

    Streams that are cleaner than the original, as denoised ones are, do without `keeps_solos`.
    """

    original: Sound
    rate: int
    mixture: Sound
    streams: Sound
    diarization: Diarization
    keeps_solos: bool

    def render(self, progress: Progress) -> list[Spool]:
        """Each stream as (samples, channels) at `rate`."""
        gains = self._channel_gains()
        spools = [Spool(gains.shape[1]), Spool(gains.shape[1])]
        for columns in self._blocks():
            progress("Restoring the full band", columns.start * self._hop, len(self.original))
            for spool, wave in zip(spools, _waves(self._widened(columns, gains)), strict=True):
                spool.append(wave[: len(self.original) - len(spool)])
        return spools

    @property
    def _per_second(self) -> int:
        """Columns of a spectrogram. Each must be a whole number of samples at both rates."""
        return math.gcd(self.rate, 50)

    @property
    def _hop(self) -> int:
        return self.rate // self._per_second

    def _blocks(self) -> Iterator[range]:
        """The columns of each block. The last of one is the first of the next."""
        step = BLOCK_SECONDS * self._per_second
        return (range(start, start + step + 1) for start in range(0, -(-len(self.original) // self._hop), step))

    def _frames(self, columns: range) -> NDArray[np.int_]:
        return np.clip(np.array(columns) * FRAME_RATE // self._per_second, 0, self.diarization.frames - 1)

    def _channel_gains(self) -> Floats:
        """(owners, channels): how strong each person is in each channel, by least squares. Nobody comes last."""
        shape = int(self.diarization.owners.max()) + 2, self.original[0:1].size
        if self.original[0:1].ndim == 1:
            return np.ones(shape, np.float32)
        shared, energy = np.zeros(shape), np.full(shape[0], 1e-30)
        for columns in self._blocks():
            owners = self.diarization.owners[:, self._frames(columns)]  # (2, columns)
            voices = _spectra(self.streams, SAMPLE_RATE // self._per_second, columns)
            original = _spectra(self.original, self._hop, columns)
            bins = min(voices.shape[-1], original.shape[-1])
            voices, original = voices[..., :bins], original[..., :bins]
            of_the_owner = voices + (owners[0] == owners[1])[:, None] * voices[::-1]
            np.add.at(shared, owners, np.einsum("stf,ctf->stc", voices.conj(), original).real)
            np.add.at(energy, owners, np.vecdot(voices, of_the_owner).real)
        return (shared / np.maximum(energy, 1e-30)[:, None]).astype(np.float32)

    def _widened(self, columns: range, gains: Floats) -> Spectra:
        """(2, channels, columns, bins) at `rate`."""
        reach = math.ceil(SOLO_REACH_SECONDS * self._per_second)
        context, inner = range(columns.start - reach, columns.stop + reach), slice(reach, -reach)
        frames = self._frames(context)
        owners = self.diarization.owners[:, frames]  # (2, context)
        one_owner = owners[0] == owners[1]
        voices = _spectra(self.streams, SAMPLE_RATE // self._per_second, context)  # (2, context, bins at 16 kHz)
        noise = _spectra(self.mixture, SAMPLE_RATE // self._per_second, context) - voices.sum(0)
        own, rest = np.abs(voices) ** 2, np.abs(noise) ** 2
        original = _spectra(self.original, self._hop, columns)  # (channels, columns, bins)

        widened = np.zeros((2, *original.shape), np.complex64)
        bins = min(voices.shape[-1], original.shape[-1])
        widened[..., :bins] = gains[owners[:, inner]].mT[..., None] * voices[:, None, inner, :bins]
        if self.rate > SAMPLE_RATE:
            cue = slice(*(round(edge * 2 / self._per_second) for edge in CUE_HZ))
            in_cue, noise_in_cue = own[:, inner, cue].sum(-1), rest[:, inner, cue].sum(-1)
            share = in_cue / (in_cue.sum(0) + NOISE_IN_THE_CUE * noise_in_cue + 1e-30)  # (2, columns)
            hz = np.arange(original.shape[-1]) * self._per_second / 2
            highs = np.interp(hz, HIGHS_FROM_HZ, (0, 1)).astype(np.float32)
            widened[..., :bins] *= 1 - highs[:bins]
            widened += share[:, None, :, None] * (highs * original)
        if self.keeps_solos:
            rival_talks = self.diarization.talking[::-1, frames] & ~one_owner
            solo = _solo(own.sum(-1), rest.sum(-1), one_owner, rival_talks, reach)[:, None, inner, None]
            # One person's two streams add up to the original, and stay apart in case they are two people after all.
            widened += solo * (original - widened - one_owner[inner, None] * widened[::-1])
        return widened


def check_sample_rate(rate: int | None) -> None:
    if rate is not None and not (isinstance(rate, int) and LOWEST_RATE <= rate <= HIGHEST_RATE):
        raise ConfigError(f"the sample rate must be whole, from {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {rate!r}")


def _solo(own: Floats, rest: Floats, one_owner: NDArray, rival_talks: NDArray, reach: int) -> Floats:
    """(2, columns), from 0 to 1: how surely a stream's owner is all there is to hear. The arguments are per column."""
    power = around(own, reach).sum(-1)
    against = around(own[::-1] * ~one_owner + NOISE_IN_A_SOLO * rest, reach).sum(-1)
    lead_db = 10 * np.log10((power + 1e-30) / (against + 1e-25))
    louder = np.arange(2)[:, None] == power.argmax(0)
    unopposed = np.maximum(1 - 2 * around(rival_talks, reach).mean(-1), 0)
    return (np.interp(lead_db, SOLO_DB, (0, 1)) * louder * unopposed).astype(np.float32)


def _window(hop: int) -> Floats:
    return np.sin(np.pi * np.arange(2 * hop) / (2 * hop)).astype(np.float32)


def _spectra(sound: Sound, hop: int, columns: range) -> Spectra:
    """(channels, columns, bins), on a scale that does not depend on the rate. Column i is centred on hop i."""
    start, stop = (columns.start - 1) * hop, columns.stop * hop
    block = padded_span(sound[max(start, 0) : max(stop, 0)], min(start, 0), min(start, 0) + stop - start)
    windows = sliding_window_view(np.ascontiguousarray(block.reshape(len(block), -1).T), 2 * hop, axis=1)[:, ::hop]
    return np.fft.rfft(windows * _window(hop), norm="forward")


def _waves(spectra: Spectra) -> Floats:
    """(2, samples, channels), from the centre of the first column to that of the last."""
    hop = spectra.shape[-1] - 1
    windows = np.fft.irfft(spectra, norm="forward") * _window(hop)
    return (windows[..., :-1, hop:] + windows[..., 1:, :hop]).reshape(*spectra.shape[:2], -1).mT
