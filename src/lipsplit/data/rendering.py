"""From one stored draw to its mixture and references (DAVE, section 2)."""

from collections.abc import Callable

import numpy as np
from scipy.signal import fftconvolve

from lipsplit.data.datasets.separation_examples import LOUDEST_PEAK
from lipsplit.types import SAMPLE_RATE, STREAMS, Floats, Sound

NONE = -1
FADE_SAMPLES = SAMPLE_RATE // 100
# `voices`, `responses`, `noise` and `mixture` are numbers of stored sounds, or NONE. A given `mixture` is used as it
# is. `gain_db` is the second voice's level over the first's; NaN leaves both at the level that they were stored at.
DRAW = np.dtype(
    [
        ("samples", "<i4"),
        ("voices", "<i4", STREAMS),
        ("starts", "<i4", STREAMS),
        ("gain_db", "<f4"),
        ("responses", "<i4", STREAMS),
        ("noise", "<i4"),
        ("noise_start", "<i4"),
        ("snr_db", "<f4"),
        ("mixture", "<i4"),
    ]
)


def plain_draws(count: int) -> np.ndarray:
    """Draws that add their voices as they are, once `samples` and `voices` are filled in."""
    draws = np.zeros(count, DRAW)
    draws["gain_db"] = np.nan
    draws["responses"] = draws["noise"] = draws["mixture"] = NONE
    return draws


def render(draw: np.void, sound: Callable[[int], Sound]) -> tuple[Floats, Floats]:
    """The mixture, (samples,), and its references, (2, samples). References hold the room and not the noise."""
    samples = int(draw["samples"])
    voices = np.stack(
        [fitted(sound(voice), start, samples) for voice, start in zip(draw["voices"], draw["starts"], strict=True)]
    )
    if draw["mixture"] != NONE:
        return sound(draw["mixture"])[:samples], voices
    level = _rms(voices[0])
    if draw["responses"][0] != NONE:
        responses = np.stack([sound(response)[:] for response in draw["responses"]])
        voices = fftconvolve(voices, responses, axes=1)[:, :samples]
    if not np.isnan(draw["gain_db"]):
        voices[0] *= level / _rms(voices[0])
        voices[1] *= level / _rms(voices[1]) * 10 ** (draw["gain_db"] / 20)
    mixture = voices.sum(0)
    if draw["noise"] != NONE:
        noise = fitted(sound(draw["noise"]), draw["noise_start"], samples)
        mixture += noise * (_rms(mixture) / _rms(noise) * 10 ** (-draw["snr_db"] / 20))
    gain = LOUDEST_PEAK / max(np.abs(mixture).max(), np.abs(voices).max(), LOUDEST_PEAK)
    return mixture * gain, voices * gain


def fitted(sound: Sound, start: int, samples: int) -> Floats:
    """`samples` from `start` on. A sound that ends before then is repeated, fading out and in at each joint."""
    if start + samples <= len(sound):
        return sound[start : start + samples]
    place = np.arange(len(sound), dtype=np.float32)
    faded = sound[:] * np.minimum(np.minimum(place, place[::-1]) / FADE_SAMPLES, 1)
    return np.resize(faded, start + samples)[start:]


def _rms(wave: Floats) -> float:
    return max(float(np.sqrt(np.square(wave).mean())), 1e-10)
