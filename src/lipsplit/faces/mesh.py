"""Placing the usual 68 landmarks with MediaPipe's 468-point face mesh."""

import math
from dataclasses import dataclass

import numpy as np

from lipsplit.faces.detector import CONTEXT
from lipsplit.faces.tflite import FaceModel, Region
from lipsplit.types import Floats, Image

# The mesh vertex nearest to each of the 68 points, from the picture's left.
JAW = [127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356]
BROWS = [70, 63, 105, 66, 107, 336, 296, 334, 293, 300]
NOSE = [168, 197, 5, 4, 75, 97, 2, 326, 305]
EYES = [33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380]
OUTER_LIPS = [61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181]
INNER_LIPS = [78, 82, 13, 312, 308, 317, 14, 87]
VERTICES = np.array(JAW + BROWS + NOSE + EYES + OUTER_LIPS + INNER_LIPS)
OUTER_EYE_CORNERS = [33, 263]


@dataclass(frozen=True)
class Fit:
    """`landmarks` is (68, 2), `presence` the model's belief in a face, and `region` where to look next."""

    landmarks: Floats
    presence: float
    region: Region


class FaceMesh:
    def __init__(self) -> None:
        self._model = FaceModel("face_landmark.tflite", darkest=0)

    def fit(self, image: Image, region: Region) -> Fit | None:
        """None if the region holds no face."""
        coordinates, logit = self._model(image, region)
        if logit.item() < 0:
            return None
        vertices = region.place(coordinates.reshape(-1, 3)[:, :2])
        return Fit(vertices[VERTICES], 1 / (1 + math.exp(-logit.item())), _region_around(vertices))


def _region_around(vertices: Floats) -> Region:
    left_eye, right_eye = vertices[OUTER_EYE_CORNERS]
    across, down = right_eye - left_eye
    angle = math.atan2(down, across)
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    upright = axes @ vertices.T
    low, high = upright.min(1), upright.max(1)
    x, y = (low + high) / 2 @ axes
    return Region(float(x), float(y), CONTEXT * float((high - low).max()), angle)
