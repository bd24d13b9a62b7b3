"""A blind estimate of how well each stream was separated."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipsplit.associate.chunks import chunks
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, Floats, Sound, frame_count, padded_span

REACH_FRAMES = FRAME_RATE
FLOOR_RANK = 5  # Of the frames within reach, from the quietest.
# From `quality_features` to decibels, by scripts/fit_quality.py.
WEIGHTS = np.array([-0.78, -0.053, 0.031, -0.249, 4.451, -7.917])


def estimated_si_sdr(streams: Sound, mixture: Sound, speech: Floats) -> Floats:
    """(2, frames), in dB, over the two seconds around each frame. `speech` is the streams' probability of speech."""
    parts = [
        (quality_features(streams[x.samples], mixture[x.samples], speech[:, x.frames]) @ WEIGHTS)[:, x.kept_within]
        for x in chunks(frame_count(len(mixture)))
    ]
    return np.concatenate(parts, axis=1).astype(np.float32)


def quality_features(streams: Floats, mixture: Floats, speech: Floats) -> Floats:
    """(2, frames, features). A poor stream shares its bins with other sound, has no quiet moments, or is not speech."""
    frames = frame_count(len(mixture))
    signals = np.column_stack([streams, mixture - streams.sum(1)])
    framed = padded_span(signals, 0, frames * SAMPLES_PER_FRAME).T.reshape(3, frames, SAMPLES_PER_FRAME)
    magnitudes = np.abs(np.fft.rfft(framed * np.hanning(SAMPLES_PER_FRAME).astype(np.float32)))
    own, other, residual = magnitudes[:2], magnitudes[1::-1], magnitudes[2:]
    power = np.square(own).sum(-1, dtype=np.float64)
    total = around(power, REACH_FRAMES).sum(-1) + 1e-30

    def share(values: np.ndarray) -> np.ndarray:
        return around(values, REACH_FRAMES).sum(-1) / total

    def decibels(ratio: np.ndarray) -> np.ndarray:
        return 10 * np.log10(ratio.clip(1e-3, 10))

    neighbours = sliding_window_view(np.pad(power, ((0, 0), (REACH_FRAMES,) * 2), "reflect"), 2 * REACH_FRAMES + 1, -1)
    floor = np.partition(neighbours, FLOOR_RANK)[..., FLOOR_RANK] / (neighbours.mean(-1) + 1e-30)
    features = [
        decibels(share((own * other).sum(-1))),
        decibels(share((own * residual).sum(-1))),
        decibels(share(power[::-1])),
        decibels(floor),
        share(power * speech),
        np.ones_like(power),
    ]
    return np.stack(features, -1).astype(np.float32)
