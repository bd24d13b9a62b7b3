"""STOI (Taal et al., 2011) with a gradient. It follows pystoi, which the challenge scores with, to rounding."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.transforms import Resample

from lipsplit.losses.stream import Stream, StreamLoss
from lipsplit.types import SAMPLE_RATE

RATE = 10_000
# pystoi's low-pass, which has 60 dB of rejection.
FILTER = {"resampling_method": "sinc_interp_kaiser", "lowpass_filter_width": 36.25, "rolloff": 1.0, "beta": 5.653}
FRAME, HOP, FFT_SIZE = 256, 128, 512
BANDS, LOWEST_CENTRE_HZ = 15, 150
SEGMENT_FRAMES = 30
SPEECH_RANGE_DB = 40
CLIP = 1 + 10 ** (15 / 20)  # No band counts as worse than -15 dB.
TINY = 1e-12


class StoiLoss(StreamLoss):
    """One minus STOI. A reference with under 0.4 s of speech has no STOI, and is left out."""

    window: Tensor
    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.resample = Resample(SAMPLE_RATE, RATE, **FILTER)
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
        resampled = self.resample(wave)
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
