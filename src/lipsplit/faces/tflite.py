"""Running MediaPipe's face models on square regions of a picture."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from lipsplit.errors import ModelError
from lipsplit.files import WEIGHTS
from lipsplit.types import Floats, Image

INPUT_SIDE = 192


@dataclass(frozen=True)
class Region:
    """A square of the picture: its centre and side in pixels, and its clockwise tilt in radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def to_picture(self, side: int = INPUT_SIDE) -> Floats:
        """The (2, 3) map from the pixels of a crop of this side to those of the picture."""
        cosine, sine = (self.side / side * value for value in (math.cos(self.angle), math.sin(self.angle)))
        left, top = self.x - (cosine - sine) * side / 2, self.y - (sine + cosine) * side / 2
        return np.array([[cosine, -sine, left], [sine, cosine, top]], np.float32)

    def place(self, points: Floats) -> Floats:
        """Takes (..., 2) points from the models' input to the picture."""
        transform = self.to_picture()
        return points @ transform[:, :2].T + transform[:, 2]

    def crop(self, image: Image, side: int = INPUT_SIDE) -> Image:
        # Sampling a large region sparsely would alias, so it is sampled finer and averaged down.
        fine = side * (2 if self.side > 1.5 * side else 1)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(image, self.to_picture(fine), (fine, fine), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(crop if fine == side else cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA))

    def holds_same_face(self, other: Region) -> bool:
        return math.hypot(self.x - other.x, self.y - other.y) < 0.3 * max(self.side, other.side)


class FaceModel:
    """One of the shipped TFLite models, which takes pixels from `darkest` to 1."""

    def __init__(self, file: str, darkest: float) -> None:
        path = WEIGHTS / "mediapipe" / file
        if not path.is_file():
            raise ModelError(f"{path}: is missing; it is fetched when lipsplit is installed, so install it again")
        with _without_native_logging():
            self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]
        self._levels = np.linspace(darkest, 1, 256, dtype=np.float32)

    def __call__(self, image: Image, region: Region) -> list[Floats]:
        self._interpreter.set_tensor(self._input, cv2.LUT(region.crop(image), self._levels)[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]


@contextmanager
def _without_native_logging() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no setting against that."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
