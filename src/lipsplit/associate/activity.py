"""Voice activity: when each stream holds a voice, rather than silence or what leaked from the other."""

import numpy as np
from numpy.typing import NDArray

from lipsplit.timeline import around
from lipsplit.types import SAMPLES_PER_FRAME, Floats, Sound, frame_count, padded_span

BLOCK_FRAMES = 1500
SYLLABLE_FRAMES, WORD_FRAMES = 3, 8
AUDIBLE_DB = (-42.0, -30.0)  # Against the recording's speech.
PROMINENT_DB = (-24.0, -12.0)  # Against the other stream.
FAINTEST_SPEECH = 1e-2  # Of the mixture's power. Under it, the streams hold what a separator leaves of noise.
SPEECH_PROBABILITY, SPEECH_REACH_FRAMES = 0.3, 5
ONSET_REACH_FRAMES, ONE_VOICE_CORRELATION = 40, (0.5, 0.8)


def frame_power(sound: Sound) -> Floats:
    """(channels, frames): the mean square of each video frame."""
    blocks = []
    for start in range(0, len(sound), BLOCK_FRAMES * SAMPLES_PER_FRAME):
        block = sound[start : start + BLOCK_FRAMES * SAMPLES_PER_FRAME]
        frames = frame_count(len(block))
        block = padded_span(block, 0, frames * SAMPLES_PER_FRAME).reshape(frames, SAMPLES_PER_FRAME, -1)
        blocks.append(np.einsum("fsc,fsc->cf", block, block) / SAMPLES_PER_FRAME)
    return np.concatenate(blocks, axis=1)


def stream_activity(streams: Sound, mixture: Sound) -> Floats:
    """(2, frames), from 0 to 1. The recording's level makes no difference."""
    power = frame_power(streams).astype(np.float64)
    speech = max(_typical(power.sum(0)), FAINTEST_SPEECH * _typical(frame_power(mixture)[0].astype(np.float64)))
    syllables, words = around(power, SYLLABLE_FRAMES).max(-1), around(power, WORD_FRAMES).mean(-1)
    return (_ramp(syllables, speech, AUDIBLE_DB) * _ramp(words, words[::-1], PROMINENT_DB)).astype(np.float32)


def speech_frames(probability: Floats) -> NDArray[np.bool_]:
    """Where a detector's probability of speech, (streams, frames), stays up for a syllable, and just around that."""
    sustained = around(probability, SPEECH_REACH_FRAMES).mean(-1) > SPEECH_PROBABILITY
    return around(sustained, SPEECH_REACH_FRAMES).any(-1)


def one_voice(streams: Floats) -> Floats:
    """(frames,), from 0 to 1: how surely (samples, 2) are parts of one voice, which swell and fade together."""
    power = frame_power(streams).astype(np.float64)
    levels = np.log(power + 1e-3 * around(power, ONSET_REACH_FRAMES).mean(-1) + 1e-30)
    first, second = np.diff(levels, prepend=levels[:, :1])
    products = around(np.stack([first * second, first**2, second**2]), ONSET_REACH_FRAMES).sum(-1)
    correlation = products[0] / np.sqrt(products[1] * products[2] + 1e-30)
    return np.interp(correlation, ONE_VOICE_CORRELATION, (0, 1)).astype(np.float32)


def _typical(power: np.ndarray) -> float:
    """A level of the loud frames that neither long silences nor one bang move."""
    loud = np.sort(power)[-max(len(power) // 20, 12) :]
    return float(np.median(loud[loud >= 1e-3 * loud[-min(12, len(loud))]]))


def _ramp(power: np.ndarray, reference: np.ndarray | float, decibels: tuple[float, float]) -> np.ndarray:
    return np.interp(10 * np.log10(power / (reference + 1e-30) + 1e-30), decibels, (0, 1))
