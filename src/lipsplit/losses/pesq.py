"""The perceptual model of wide-band PESQ (ITU-T P.862 and P.862.2) with a gradient.

A separator adds no delay, so the standard's search for delays is left out, and so is its weighting of time beyond 16 s.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.losses.pesq_bands import FRAME, HOP, BarkBands
from lipsplit.losses.stream import Stream, StreamLoss
from lipsplit.types import SAMPLE_RATE

PADDING = 5120  # The standard counts 320 ms of silence after the wave in its averages.
LISTENING_POWER, LEVEL_BAND_HZ, FADE_SAMPLES = 1e7, (350, 3250), 16
HIGH_PASS = (2.740826, -5.481652, 2.740826), (1, -1.9444777, 0.94597794)  # The headphones, as a biquad.
ACTIVE_AMPLITUDE, SPEECH_POWER = 100, 1e7
GAIN_MEMORY, GAIN_TAPS = 0.2, 16
WORST_FRAME = 45
SYLLABLE_FRAMES = 20
SYMMETRIC_WEIGHT, ASYMMETRIC_WEIGHT = 0.1, 0.0309


def opinion_score(disturbance: Tensor) -> Tensor:
    """From the loss to the scale of the metric, 1.0 to 4.64."""
    return 0.999 + 4 * torch.sigmoid(1.3669 * (4.5 - disturbance) - 3.8224)


class PesqLoss(StreamLoss):
    """PESQ's disturbance, from 0 up. The metric's own scale is flat for poor speech, and would give it no gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.bands = BarkBands()

    def each(self, streams: Sequence[Stream]) -> Tensor:
        with torch.autocast(self.bands.window.device.type, enabled=False):
            return torch.stack([self._disturbance(stream) for stream in streams])

    def _disturbance(self, stream: Stream) -> Tensor:
        heard_wave, wanted_wave = _as_played(stream.estimate), _as_played(stream.reference)
        first, end = _active_frames(wanted_wave)
        heard, wanted = self.bands(heard_wave)[:end], self.bands(wanted_wave)[:end]
        wanted = wanted * self._colouring(heard, wanted, frames=len(wanted_wave) // HOP - 1)
        wanted_total = self.bands.audible(wanted).sum(-1)
        heard = heard * _following_gain(self.bands.audible(heard).sum(-1), wanted_total)[:, None]

        loudness = torch.stack([self.bands.loudness(heard), self.bands.loudness(wanted)])
        # A difference under a quarter of the softer sound is masked by it.
        difference = ((loudness[0] - loudness[1]).abs() - 0.25 * loudness.amin(0)).relu() * self.bands.widths
        # Sound that was added annoys more than sound that was lost.
        excess = ((heard + 50) / (wanted + 50)) ** 1.2
        symmetric = difference.norm(dim=-1) * self.bands.widths.sum().sqrt()
        asymmetric = (difference * excess.clamp_max(12) * (excess >= 3)).sum(-1)

        frames = torch.stack([symmetric, asymmetric]) / ((wanted_total + 1e5) / 1e7) ** 0.04
        # The standard's cap, as a factor that the gradient does not see: clamping would hide the worst frames.
        frames = frames * WORST_FRAME / frames.detach().clamp_min(WORST_FRAME)
        symmetric, asymmetric = _over_time(frames[:, first:])
        return SYMMETRIC_WEIGHT * symmetric + ASYMMETRIC_WEIGHT * asymmetric

    def _colouring(self, heard: Tensor, wanted: Tensor, frames: int) -> Tensor:
        """A steady filter of up to 20 dB is forgiven, by applying it to the reference too."""
        speech = self.bands.audible(wanted, 100).sum(-1, keepdim=True) >= SPEECH_POWER
        heard, wanted = ((self.bands.audible(power, 100) * speech).sum(0) / frames for power in (heard, wanted))
        return ((heard + 1000) / (wanted + 1000)).clamp(0.01, 100)


def _as_played(wave: Tensor) -> Tensor:
    """At the standard's level, through its headphones, and followed by `PADDING`."""
    length = len(wave) + PADDING
    size = 1 << length.bit_length()
    spectrum, hz = torch.fft.rfft(wave, size), torch.fft.rfftfreq(size, 1 / SAMPLE_RATE, device=wave.device)
    in_band = (LEVEL_BAND_HZ[0] <= hz) & (hz <= LEVEL_BAND_HZ[1])
    power = 2 * ((spectrum.real.square() + spectrum.imag.square()) * in_band).sum() / (size * length)
    # Near 0 Hz both polynomials are differences of nearly equal numbers: hence float64, on the CPU, as MPS has none.
    above, below = torch.fft.rfft(torch.tensor(HIGH_PASS, dtype=torch.float64), size)
    ramp = (torch.arange(1, len(wave) + 1, device=wave.device) / FADE_SAMPLES).clamp_max(1)
    faded = torch.fft.rfft(wave * ramp * ramp.flip(0), size)
    played = torch.fft.irfft(faded * (above / below).cfloat().to(wave.device), size)[: len(wave)]
    return F.pad(played * LISTENING_POWER**0.5 / (power + 1e-14).sqrt(), (0, PADDING))


def _active_frames(wave: Tensor) -> tuple[int, int]:
    """The frames between the silences at both ends, each of which is trimmed by about half the wave at most."""
    active = (wave.abs().unfold(0, 5, 1).mean(-1) >= ACTIVE_AMPLITUDE).int()
    most = (len(wave) + 4480) // 2
    before, after = (min(int(side.argmax()), most) for side in (active, active.flip(0)))
    end = min(len(wave) - after, len(wave) - FRAME + HOP) // HOP
    return min(before // HOP, end - 1), end


def _following_gain(heard: Tensor, wanted: Tensor) -> Tensor:
    """A slow change of level is forgiven, by a gain that follows the ratio of the frames' powers."""
    ratios = (wanted + 5e3) / (heard + 5e3)
    taps = (1 - GAIN_MEMORY) * GAIN_MEMORY ** torch.arange(GAIN_TAPS, device=ratios.device).flip(0)
    history = torch.cat([ratios[:1].expand(GAIN_TAPS - 1), ratios]).unfold(0, GAIN_TAPS, 1)
    return (history @ taps).clamp(3e-4, 5)


def _over_time(frames: Tensor) -> Tensor:
    """The worst moments set a syllable's score (L6), and the worst syllables the whole (L2)."""
    syllables = F.pad(frames, (0, SYLLABLE_FRAMES - 1)).unfold(-1, SYLLABLE_FRAMES, SYLLABLE_FRAMES // 2)
    return ((syllables**6).mean(-1) + 1e-18).pow(1 / 3).mean(-1).sqrt()
