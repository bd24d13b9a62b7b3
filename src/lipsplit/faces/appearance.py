"""What a person looks like, as far as colours can tell: enough to notice a cut and to know a face again."""

import math

import cv2
import numpy as np

from lipsplit.faces.tflite import Region
from lipsplit.types import Floats, Image

PORTRAIT_SIDE = 16
SAMPLES_PER_CELL = 4


def portrait(image: Image, region: Region) -> Floats:
    """A tiny upright picture of face, hair and collar: (16, 16, 3) in CIELAB."""
    crop = region.crop(image, PORTRAIT_SIDE * SAMPLES_PER_CELL)
    small = cv2.resize(crop, (PORTRAIT_SIDE, PORTRAIT_SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), np.float32)


def portrait_distance(first: Floats, second: Floats) -> float:
    """The root-mean-square difference in colour, in CIELAB units."""
    return math.sqrt(((first - second) ** 2).sum(-1).mean())
