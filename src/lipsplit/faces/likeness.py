"""How alike two faces look, whatever the light and whichever way they face."""

import cv2
import numpy as np

from lipsplit.faces.appearance import PORTRAIT_SIDE, head_weights
from lipsplit.types import Floats

BLACK_LEVEL, CHROMA_WEIGHT = 0.04, 2.0
CELLS, DIRECTIONS, CELL_DEVIATION = 8, 8, 0.45


def face_descriptor(portrait: Floats) -> Floats:
    """(2, width), of unit length: a portrait's colour pattern and edges, as it is and mirrored.

    A gain on each of red, green and blue, and a change of contrast, leave it nearly as it is.
    """
    rgb = np.asarray(cv2.cvtColor(portrait, cv2.COLOR_Lab2RGB), np.float32).clip(0, 1)
    views = [np.append(_colour_pattern(view), _oriented_gradients(view)) for view in (rgb, rgb[:, ::-1])]
    return (np.stack(views) / np.sqrt(2)).astype(np.float32)


def face_distances(first: Floats, second: Floats) -> Floats:
    """(m, n) between descriptors (m, 2, width) and (n, 2, width). One person is mostly under 0.5, and two near 1.1."""
    cosines = np.maximum(first[:, 0] @ second[:, 0].T, first[:, 1] @ second[:, 0].T)
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))


def _colour_pattern(rgb: Floats) -> Floats:
    weights, logarithms = head_weights(PORTRAIT_SIDE)[..., None], np.log(rgb + BLACK_LEVEL)
    centred = logarithms - (logarithms * weights).sum((0, 1)) / weights.sum()
    luma = centred.mean(-1, keepdims=True)
    return _unit(np.concatenate([luma, CHROMA_WEIGHT * (centred - luma)], -1) * np.sqrt(weights))


def _oriented_gradients(rgb: Floats) -> Floats:
    """A histogram of oriented gradients, (cells, cells, directions)."""
    brightness = np.sqrt(rgb.mean(-1))
    down, across = np.gradient(brightness, axis=0), np.gradient(brightness, axis=1)
    angles = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    along = np.maximum(across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles), 0)
    strengths = along**2 / (np.hypot(across, down)[..., None] + 1e-6)
    offsets = np.linspace(-0.5, CELLS - 0.5, PORTRAIT_SIDE) - np.arange(CELLS)[:, None]
    pooling = np.exp(-0.5 * (offsets / CELL_DEVIATION) ** 2)  # (cells, pixels)
    histogram = np.sqrt(pooling @ np.tensordot(pooling, strengths, 1))
    weights = head_weights(CELLS)[..., None]
    return _unit((histogram - (histogram * weights).sum() / weights.sum() / DIRECTIONS) * np.sqrt(weights))


def _unit(values: np.ndarray) -> Floats:
    return values / (np.linalg.norm(values) + 1e-9)
