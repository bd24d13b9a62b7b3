"""Single channels of decoded sound, without their DC offset, and how to tell what each one holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME, Floats, Sound

BLOCK_FRAMES = 1500
WINDOW = np.hanning(SAMPLES_PER_FRAME).astype(np.float32)
BAND_EDGES_HZ = np.array([100, 200, 350, 550, 800, 1200, 1900, 3000])
OFFSET_REACH_FRAMES = FRAME_RATE
NOTABLE_OFFSET = 1e-6  # Its power, against that of the channel's loud frames.
COVERED_WITHIN = 4.0  # Sound that another channel has at most 6 dB softer is heard there.
ECHO_FRAMES, ECHO_DECAY = 10, 0.6
LEAST_FRAMES = 4  # Of speech: a short word.
AUDIBLE = 1e-3  # Against the channel's loud frames.


@dataclass(frozen=True, eq=False)
class Channel:
    """One channel as a `Sound` at `rate`.

    Attributes:
        stream: The number of its audio stream, from 1.
        samples: The stream's (samples, channels), of which this is `column`.
        offsets: (frames,), the DC offset in each video frame, which is taken off.
        gain: A number, or one for each video frame.
    """

    stream: int
    samples: Sound
    column: int
    rate: int = SAMPLE_RATE
    offsets: Floats | None = None
    gain: float | Floats = 1.0

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, span: slice) -> Floats:
        wave = self.samples[span][:, self.column]
        if self.offsets is None and isinstance(self.gain, float):
            return wave * np.float32(self.gain)
        frames = (span.indices(len(self))[0] + np.arange(len(wave))) * (FRAME_RATE / self.rate)
        if self.offsets is not None:
            wave = wave - self.offsets.take(frames.astype(int), mode="clip")
        if isinstance(self.gain, float):
            return wave * np.float32(self.gain)
        before, after = (self.gain.take(frames.astype(int) + step, mode="clip") for step in (0, 1))
        return wave * (before + (after - before) * (frames % 1)).astype(np.float32)

    def without_offset(self) -> Channel:
        """A running median follows an offset that drifts, or that steps where recordings were joined."""
        blocks = [(frames @ WINDOW / WINDOW.sum(), frames.var(1)) for frames in _framed(self)]
        means, power = map(np.concatenate, zip(*blocks, strict=True))
        padded = np.pad(means, OFFSET_REACH_FRAMES, "reflect")
        offsets = np.median(sliding_window_view(padded, 2 * OFFSET_REACH_FRAMES + 1), axis=1)
        offsets[power == 0] = means[power == 0]
        notable = np.quantile(offsets**2, 0.9) > NOTABLE_OFFSET * loud_level(power)
        return replace(self, offsets=offsets) if notable else self


class Profile:
    """What is measured of a channel at 16 kHz, each thing when it is first needed."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    @cached_property
    def bands(self) -> Floats:
        """(bands, frames), the power."""
        edges = BAND_EDGES_HZ // FRAME_RATE
        spectra = (np.abs(np.fft.rfft(frames * WINDOW)) ** 2 for frames in _framed(self.channel))
        return np.concatenate([np.add.reduceat(spectrum, edges, axis=1) for spectrum in spectra]).T

    @cached_property
    def power(self) -> Floats:
        return self.bands.sum(0)

    @cached_property
    def speech(self) -> NDArray[np.bool_]:
        """(frames,), where someone talks."""
        # Only now, so that a file that is refused or has one channel does not wait for torch.
        from lipsplit.voice_activity import speech_probability

        return speech_probability(self.channel)[0] > 0.5 if self.power.any() else np.zeros(len(self.power), bool)

    @cached_property
    def _band_levels(self) -> Floats:
        """(bands, 1), of its speech. Its tone is partly the microphone's and partly the voice's, so half counts."""
        means = self.bands[:, self.speech].sum(1, keepdims=True) / max(int(self.speech.sum()), 1) + 1e-30
        return (np.sqrt(means) * np.sqrt(means.sum())).astype(np.float32)

    @cached_property
    def _lingering(self) -> Floats:
        """(bands, frames): its speech against its level, spread as by a room or in a late copy."""
        level = around(self.bands * around(self.speech, ECHO_FRAMES).any(-1) / self._band_levels, 2).max(-1)
        for _ in range(ECHO_FRAMES):
            level[:, 1:] = np.maximum(level[:, 1:], ECHO_DECAY * level[:, :-1])
        return level

    def own_speech(self, others: Sequence[Profile]) -> NDArray[np.bool_]:
        """(frames,): speech that is not in the other channels, or only as bleed. Their gains make no difference."""
        if any(map(self._follows, others)):
            return np.zeros(len(self.power), bool)
        return self._unheard(sum(other._lingering / other._own_over_usual(self) for other in others))

    def _follows(self, other: Profile) -> bool:
        """Whether its level never rises over the other's, as in most stereo, which then needs no speech detection."""
        mine, theirs = (each.power / loud_level(each.power) for each in (self, other))
        return bool((mine <= 2 * theirs + AUDIBLE).all())

    def _own_over_usual(self, other: Profile) -> float:
        """The level of a guest who seldom talks is that of the host's bleed, and too low to judge by."""
        own = self._unheard(other._lingering)
        if own.sum() < LEAST_FRAMES:
            return 1
        return max(float(self.power[own].mean() / self.power[self.speech].mean()), 1)

    def _unheard(self, heard: Floats | float) -> NDArray[np.bool_]:
        expected = COVERED_WITHIN * heard * self._band_levels
        unheard = (self.bands * (self.bands > expected)).sum(0) > 0.5 * self.power
        return unheard & self.speech & (self.power > AUDIBLE * loud_level(self.power))


def loud_level(power: NDArray[np.floating]) -> Floats:
    """The mean of the last axis, weighted by itself, so that silence of any length makes no difference."""
    power = power.astype(np.float64)
    return (np.square(power).sum(-1) / (power.sum(-1) + 1e-60) + 1e-30).astype(np.float32)


def _framed(sound: Sound) -> Iterator[Floats]:
    """Blocks of (frames, samples of a video frame). The last frame is filled up with its own mirror image."""
    for start in range(0, len(sound), BLOCK_FRAMES * SAMPLES_PER_FRAME):
        block = sound[start : start + BLOCK_FRAMES * SAMPLES_PER_FRAME]
        yield np.pad(block, (0, -len(block) % SAMPLES_PER_FRAME), "reflect").reshape(-1, SAMPLES_PER_FRAME)
