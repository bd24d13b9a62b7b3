"""The colours of a head, by which the tracker notices a cut."""

import math

import cv2
import numpy as np

from lipsplit.faces.tflite import Region
from lipsplit.types import Floats, Image

PORTRAIT_SIDE = 16
SAMPLES_PER_CELL = 4
RELIT = 0.85  # A correlation that one face keeps through a change of light, and two faces do not reach.


def portrait(image: Image, region: Region) -> Floats:
    """A tiny upright picture of face, hair and collar: (16, 16, 3) in CIELAB."""
    crop = region.crop(image, PORTRAIT_SIDE * SAMPLES_PER_CELL)
    small = cv2.resize(crop, (PORTRAIT_SIDE, PORTRAIT_SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), np.float32)


def portrait_distance(first: Floats, second: Floats) -> float:
    """The root-mean-square difference in colour, in CIELAB units."""
    return math.sqrt(((first - second) ** 2).sum(-1).mean())


def differs_by_light(first: Floats, second: Floats) -> bool:
    """Whether a gain and an offset for each of red, green and blue turn one portrait into the other."""
    one, other = (cv2.cvtColor(look, cv2.COLOR_Lab2RGB).reshape(-1, 3).astype(np.float64) for look in (first, second))
    one, other = one - one.mean(0), other - other.mean(0)
    return bool(((one * other).sum(0) > RELIT * np.linalg.norm(one, axis=0) * np.linalg.norm(other, axis=0)).all())


def head_distance(first: Floats, second: Floats) -> float:
    """The same as `portrait_distance`, on the head alone and whichever way it faces."""
    weights = head_weights(PORTRAIT_SIDE)
    squares = [(((second - view) ** 2).sum(-1) * weights).sum() for view in (first, first[:, ::-1])]
    return math.sqrt(min(squares) / weights.sum())


def head_weights(side: int) -> Floats:
    """(side, side): near 1 on a portrait's head, and near 0 on the background beside it."""
    offsets = np.linspace(-1, 1, side, dtype=np.float32)
    return np.exp(-((offsets[None] / 0.55) ** 4) - (offsets[:, None] / 0.95) ** 4)
