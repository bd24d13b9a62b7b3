"""STOI (Taal et al., 2011) with a gradient. It follows pystoi, which the challenge scores with, to rounding."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.losses.stream import Stream, StreamLoss

RATE, UP, DOWN = 10_000, 5, 8
FILTER_REACH, KAISER_BETA = 290, 5.653  # A low-pass with 60 dB of rejection, in samples at UP times 16 kHz.
FRAME, HOP, FFT_SIZE = 256, 128, 512
BANDS, LOWEST_CENTRE_HZ = 15, 150
SEGMENT_FRAMES = 30
SPEECH_RANGE_DB = 40
CLIP = 1 + 10 ** (15 / 20)  # No band counts as worse than -15 dB.
TINY = 1e-12


class StoiLoss(StreamLoss):
    """One minus STOI. A reference with under 0.4 s of speech has no STOI, and is left out."""

    phases: Tensor
    window: Tensor
    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("phases", _resampling_phases(), persistent=False)
        self.register_buffer("window", torch.hann_window(FRAME + 2, periodic=False)[1:-1], persistent=False)
        edges = (LOWEST_CENTRE_HZ * 2 ** ((torch.arange(BANDS + 1) - 0.5) / 3) * FFT_SIZE / RATE).round()
        bins = torch.arange(FFT_SIZE // 2 + 1)[:, None]
        self.register_buffer("bands", ((edges[:-1] <= bins) & (bins < edges[1:])).float(), persistent=False)

    def applies(self, stream: Stream) -> bool:
        with torch.autocast(self.window.device.type, enabled=False):
            return super().applies(stream) and int(self._speech(self._frames(stream.reference)).sum()) > SEGMENT_FRAMES

    def each(self, streams: Sequence[Stream]) -> Tensor:
        with torch.autocast(self.window.device.type, enabled=False):
            return 1 - torch.stack([self._stoi(stream) for stream in streams])

    def _stoi(self, stream: Stream) -> Tensor:
        heard, wanted = self._frames(stream.estimate), self._frames(stream.reference)
        speech = self._speech(wanted)
        heard, wanted = self._envelopes(heard[speech]), self._envelopes(wanted[speech])
        heard = torch.minimum(F.normalize(heard, dim=-1) * wanted.norm(dim=-1, keepdim=True), CLIP * wanted)
        heard, wanted = (F.normalize(x - x.mean(-1, keepdim=True), dim=-1) for x in (heard, wanted))
        return (heard * wanted).sum(-1).mean()

    def _frames(self, wave: Tensor) -> Tensor:
        # STOI ignores gain. Taking it out keeps `TINY` far below a quiet recording.
        wave = wave / wave.detach().abs().max().clamp_min(1e-5)
        reach = FILTER_REACH // UP
        padded = F.pad(wave, (reach, reach + 2 * DOWN))
        resampled = F.conv1d(padded[None], self.phases, stride=DOWN).T.flatten()[: -(-len(wave) * UP // DOWN)]
        return resampled[:-1].unfold(0, FRAME, HOP) * self.window

    def _speech(self, frames: Tensor) -> Tensor:
        levels = frames.norm(dim=-1)
        return levels > levels.max() * 10 ** (-SPEECH_RANGE_DB / 20)

    def _envelopes(self, frames: Tensor) -> Tensor:
        """(segments, bands, frames): third-octave levels of the wave that these frames add up to."""
        joined = (F.pad(frames[:, :HOP], (0, 0, 0, 1)) + F.pad(frames[:, HOP:], (0, 0, 1, 0))).flatten()
        spectra = torch.fft.rfft(joined[:-1].unfold(0, FRAME, HOP) * self.window, FFT_SIZE)
        power = (spectra.real.square() + spectra.imag.square()) @ self.bands
        return (power + TINY).sqrt().unfold(0, SEGMENT_FRAMES, 1)


def _resampling_phases() -> Tensor:
    """(UP, 1, taps): for every DOWN samples in, filter n gives the nth of the UP samples out."""
    lags = torch.arange(-FILTER_REACH, FILTER_REACH + 1)
    low_pass = torch.sinc(lags / DOWN) * torch.kaiser_window(len(lags), periodic=False, beta=KAISER_BETA)
    low_pass *= UP / low_pass.sum()
    taps = torch.arange(-FILTER_REACH // UP, FILTER_REACH // UP + DOWN)
    wanted = DOWN * torch.arange(UP)[:, None] - UP * taps
    return ((wanted[..., None] == lags) * low_pass).sum(-1)[:, None]
