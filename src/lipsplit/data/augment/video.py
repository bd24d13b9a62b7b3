"""The five ways in which the challenge's track 2 degrades a video, for training and for benchmarks."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lipsplit.types import Floats

Frames = NDArray[np.uint8]  # (frames, height, width), with or without a last axis of colours
Degraded = tuple[Frames, Floats]

MAX_SHIFT_FRAMES = 10
MOUTH = slice(48, 68)
CHALLENGE_SIDE = 224  # The sizes in pixels below are for a picture of this height.


def blackout(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    frames[_span(frames, 0.2, 0.8, strength, rng)] = 0
    return frames, landmarks


def occlusion(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    """A thing follows the mouth. The challenge pastes cut-outs of photographs; this is a blob of mottled colour."""
    height, width = frames.shape[1:3]
    side = max(round(np.interp(strength, (0, 1), (25, 49)) * height / CHALLENGE_SIDE), 2)
    mottled = rng.uniform(0, 255, frames.shape[3:]) + rng.normal(0, 40, (4, 4, *frames.shape[3:]))
    texture = cv2.resize(mottled.clip(0, 255).astype(np.uint8), (side, side), interpolation=cv2.INTER_CUBIC)
    down, across = np.mgrid[:side, :side] * 2 / (side - 1) - 1
    inside = np.hypot(down, across) < cv2.resize(rng.uniform(0.8, 1.3, (3, 3)), (side, side))
    rows, columns = np.nonzero(inside)
    corners = landmarks[:, rng.integers(MOUTH.start, MOUTH.stop)] - 15 * height / CHALLENGE_SIDE
    for index in np.arange(len(frames))[_span(frames, 0.3, 0.5, strength, rng)]:
        left, top = corners[index].round().astype(int)
        frames[index, (rows + top).clip(0, height - 1), (columns + left).clip(0, width - 1)] = texture[inside]
    return frames, landmarks


def noise(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    span = _span(frames, 0.1, 0.5, strength, rng)
    grain = rng.standard_normal(frames[span].shape, np.float32) * np.float32(255 * np.sqrt(0.2 * strength))
    frames[span] = (frames[span] + grain).clip(0, 255)
    return frames, landmarks


def whiteout(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    """What the organisers' code does where it means to add noise."""
    frames[_span(frames, 0.1, 0.5, strength, rng)] = 255
    return frames, landmarks


def blur(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    scale = frames.shape[1] / CHALLENGE_SIDE
    sigma, size = scale * np.interp(strength, (0, 1), (0.1, 2)), 2 * round(3 * scale) + 1
    for frame in frames[_span(frames, 0.1, 0.5, strength, rng)]:
        frame[:] = cv2.GaussianBlur(frame, (size, size), sigma)
    return frames, landmarks


def freeze(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    shown, least = np.arange(len(frames)), min(3 / len(frames), 1)
    span = _span(frames, least, max(0.3, least), strength, rng)
    shown[span] = span.start
    return frames[shown], landmarks[shown]


def desync(frames: Frames, landmarks: Floats, rng: Generator, strength: float) -> Degraded:
    shift = max(round(MAX_SHIFT_FRAMES * strength), 1) * rng.choice([-1, 1])
    shown = (np.arange(len(frames)) - shift).clip(0, len(frames) - 1)
    return frames[shown], landmarks[shown]


# With the odds of each. The organisers count noise, its whiteout and blur as one kind, "low resolution".
KINDS: dict[str, tuple[Callable[[Frames, Floats, Generator, float], Degraded], float]] = {
    "blackout": (blackout, 0.10),
    "occlusion": (occlusion, 0.25),
    "noise": (noise, 0.0875),
    "whiteout": (whiteout, 0.0875),
    "blur": (blur, 0.175),
    "freeze": (freeze, 0.18),
    "desync": (desync, 0.12),
}


def degrade(
    frames: Frames, landmarks: Floats, rng: Generator, kind: str | None = None, strength: float | None = None
) -> Degraded:
    """Degrades a copy of a face's video. Its (frames, 68, 2) landmarks move in time with it, and are otherwise kept.

    `strength` runs from 0 to 1 over the challenge's range. It and `kind` are drawn as in the challenge if not given.
    """
    kind = kind or str(rng.choice(list(KINDS), p=[odds for _, odds in KINDS.values()]))
    return KINDS[kind][0](frames.copy(), landmarks, rng, rng.random() if strength is None else strength)


def _span(frames: NDArray[Any], least: float, most: float, strength: float, rng: Generator) -> slice:
    length = max(round(len(frames) * (least + strength * (most - least))), 1)
    start = int(rng.integers(len(frames) - length + 1))
    return slice(start, start + length)
