"""A synthetic talker: nonsense syllables from a formant synthesiser, with the mouth that would say them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipsplit.types import SAMPLE_RATE, Floats

STEP = 80  # Samples between the settings of the synthesiser.
STEPS_PER_SECOND = SAMPLE_RATE // STEP


class Pose(NamedTuple):
    """A speech sound: its loudness, three formants in hertz, and the mouth's opening and width from 0 to 1."""

    loudness: float
    first: float
    second: float
    third: float
    opening: float
    width: float


VOWELS = [
    Pose(1.0, 730, 1150, 2450, 1.0, 0.6),
    Pose(0.9, 550, 1800, 2500, 0.7, 0.8),
    Pose(0.6, 300, 2250, 3000, 0.35, 1.0),
    Pose(0.85, 520, 880, 2400, 0.6, 0.2),
    Pose(0.6, 320, 850, 2250, 0.25, 0.0),
]
CONSONANTS = [Pose(0.15, 250, 1000, 2200, 0.0, 0.5), Pose(0.02, 200, 900, 2200, 0.0, 0.5)]
REST = Pose(0.0, 450, 1400, 2400, 0.0, 0.5)


@dataclass(frozen=True)
class Talk:
    """`wave` is at 16 kHz. `opening` and `width` have a value for every `STEP` samples."""

    wave: Floats
    opening: np.ndarray
    width: np.ndarray


def talk(seconds: float, turns: list[tuple[float, float]], pitch_hz: float, seed: int) -> Talk:
    """Speaks during `turns`, given in seconds."""
    rng = np.random.default_rng(seed)
    poses = np.tile(REST, (round(seconds * STEPS_PER_SECOND), 1))
    for start, end in turns:
        sounds: list[Pose] = []
        while len(sounds) < (steps := round((end - start) * STEPS_PER_SECOND)):
            sounds += [CONSONANTS[rng.integers(len(CONSONANTS))]] * int(rng.integers(12, 22))
            sounds += [VOWELS[rng.integers(len(VOWELS))]] * int(rng.integers(20, 55))
            sounds += [REST] * int(rng.choice([0, 0, 0, 0, 40]))
        turn = poses[round(start * STEPS_PER_SECOND) :][:steps]
        turn[:] = sounds[: len(turn)]
    glide = np.hanning(13) / np.hanning(13).sum()
    loudness, *formants, opening, width = (np.convolve(row, glide, "same") for row in poses.T)
    knots = rng.normal(0, 0.1, int(3 * seconds) + 2)
    pitch = pitch_hz * np.exp(np.interp(np.arange(len(poses)) * 3 / STEPS_PER_SECOND, np.arange(len(knots)), knots))
    throat = (pitch_hz / 120) ** 0.25
    return Talk(_voice(pitch, [throat * formant for formant in formants], loudness), opening, width)


def _voice(pitch: np.ndarray, formants: list[np.ndarray], loudness: np.ndarray) -> Floats:
    """A sum of harmonics, each as strong as the resonances around it make it."""
    hz = np.arange(1, int(5000 / pitch.min()))[:, None] * pitch
    strength = (hz < 5000) / (1 + hz / 300)
    for formant in [*formants, np.array(3500), np.array(4500)]:
        strength = strength / np.abs(1 - (hz / formant) ** 2 + 1j * hz * (60 + 0.05 * formant) / (formant + 1) ** 2)
    strength *= loudness / np.linalg.norm(strength, axis=0)
    steps, moments = np.arange(len(pitch)), np.arange(len(pitch) * STEP) / STEP
    phase = 2 * np.pi * np.cumsum(np.interp(moments, steps, pitch)) / SAMPLE_RATE
    harmonics = (np.interp(moments, steps, row) * np.sin((k + 1) * phase) for k, row in enumerate(strength))
    return np.asarray(0.12 * sum(harmonics), np.float32)
