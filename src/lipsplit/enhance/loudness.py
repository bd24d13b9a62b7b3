"""Integrated loudness and true peak as ITU-R BS.1770-4 defines them, measured a block at a time."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipsplit.types import Sound, padded_span

# The K-weighting as the standard gives it: the numerator and denominator of two filters at 48 kHz.
FILTER_RATE = 48_000
K_WEIGHTING = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1.0, -1.69065929318241, 0.73248077421585)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)
OFFSET_DB, ABSOLUTE_GATE_LUFS, RELATIVE_GATE = -0.691, -70.0, 0.1
STEPS_PER_SECOND, STEPS_PER_GATE = 10, 4
STEPS_AT_ONCE = 62  # With one of context on either side, which outlasts the filters' memory, a length that FFTs like.
SURROUND_WEIGHTS = {5: (1, 1, 1, 1.41, 1.41), 6: (1, 1, 1, 0, 1.41, 1.41), 8: (1, 1, 1, 0, 1, 1, 1.41, 1.41)}
OVERSAMPLING = 4
CEILING_DBTP = -1.0

log = logging.getLogger(__name__)


class Loudness(NamedTuple):
    """A sound's loudness and peak. `lufs` is None if it is shorter than 0.4 s, or under -70 LUFS throughout."""

    lufs: float | None
    true_peak: float


def measure(sound: Sound, rate: int) -> Loudness:
    """Measures (samples,) or (samples, channels). torchaudio's meter needs it all in memory, and has no true peak."""
    step = round(rate / STEPS_PER_SECOND)
    size = (STEPS_AT_ONCE + 2) * step
    # The filters' response is applied by FFT, so it is the same at any rate.
    delays = np.exp(-2j * np.pi * np.minimum(np.fft.rfftfreq(size, FILTER_RATE / rate), 0.5))
    response = np.prod([np.polyval(b[::-1], delays) / np.polyval(a[::-1], delays) for b, a in K_WEIGHTING], axis=0)
    powers, peak = np.zeros(len(sound) // step + STEPS_AT_ONCE), 0.0
    for start in range(0, len(sound), STEPS_AT_ONCE * step):
        first = min(start - step, 0)
        block = padded_span(sound[max(start - step, 0) : start - step + size], first, first + size).reshape(size, -1)
        if block.any():
            spectra = np.fft.rfft(block.T)  # (channels, bins)
            weighted = np.fft.irfft(spectra * response.astype(np.complex64), size)[:, step:-step]
            channels = np.square(weighted, dtype=np.float64).reshape(len(spectra), -1, step).mean(2)  # by step
            powers[start // step :][:STEPS_AT_ONCE] = SURROUND_WEIGHTS.get(len(spectra), [1] * len(spectra)) @ channels
            fine = np.fft.irfft(spectra, OVERSAMPLING * size)[:, OVERSAMPLING * step : -OVERSAMPLING * step]
            peak = max(peak, OVERSAMPLING * float(np.abs(fine).max()))
    gates = np.convolve(powers, np.ones(STEPS_PER_GATE) / STEPS_PER_GATE)[STEPS_PER_GATE - 1 : len(sound) // step]
    gates = gates[gates > 10 ** ((ABSOLUTE_GATE_LUFS - OFFSET_DB) / 10)]
    if not len(gates):
        return Loudness(None, peak)
    return Loudness(OFFSET_DB + 10 * math.log10(gates[gates > RELATIVE_GATE * gates.mean()].mean()), peak)


@dataclass(frozen=True)
class LoudnessGain:
    """The gain that brings a sound to `lufs`, or as near as it comes without its true peak passing -1 dB."""

    lufs: float

    def __call__(self, sound: Sound, rate: int) -> float:
        now = measure(sound, rate)
        if now.lufs is None:
            log.warning("a track is too short or too faint to have a loudness, and keeps its level")
            return 1.0
        wanted, room = self.lufs - now.lufs, CEILING_DBTP - 20 * math.log10(now.true_peak)
        if wanted > room + 0.05:
            log.warning("a track stops at %.1f LUFS, as at %g its peaks would clip", now.lufs + room, self.lufs)
        return 10 ** (min(wanted, room) / 20)
