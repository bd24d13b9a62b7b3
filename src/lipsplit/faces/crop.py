"""Cutting the lower face out of each frame, for encoders that read pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lipsplit.faces.pictures import pictures_of
from lipsplit.timeline import around
from lipsplit.types import FaceTrack, Image

OUTSIDE_GREY = 110  # What SyncNet's face crops are padded with.


@dataclass(frozen=True)
class LipCrop:
    """A square, placed by the box around a face's landmarks.

    Attributes:
        size: Its side in pixels.
        scale: Its side, over the longer side of the box.
        drop: How far its centre lies below that of the box, in the same unit.
        smoothing_frames: The box is the median over this many frames, so that it follows the head and not the jaw.
        colour: Whether the pictures keep a last axis of red, green and blue, or are grey.
    """

    size: int
    scale: float
    drop: float
    smoothing_frames: int
    colour: bool = False

    def __call__(self, face: FaceTrack) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """(frames, size, size), and for which frames there is a picture of the face. The others are zeros."""
        pictures = np.zeros((len(face.quality), self.size, self.size, *[3] * self.colour), np.uint8)
        cut, seen = np.zeros(len(pictures), bool), face.quality > 0
        if not seen.any():
            return pictures, cut
        squares = self._squares(face, seen)
        for index, image in pictures_of(face):
            pictures[index], cut[index] = self._cut(image, *squares[index]), True
        return pictures, cut

    def _squares(self, face: FaceTrack, seen: NDArray[np.bool_]) -> NDArray[np.float64]:
        """(frames, 3): the centre's x and y, and the side."""
        reach = self.smoothing_frames // 2
        nearby = np.where(around(seen, reach), around(face.boxes.T, reach), np.nan)[:, seen]
        left, top, right, bottom = np.nanmedian(nearby, axis=-1)
        extent = np.maximum(right - left, bottom - top)
        squares = np.zeros((len(seen), 3))
        squares[seen] = np.stack([(left + right) / 2, (top + bottom) / 2 + self.drop * extent, self.scale * extent], 1)
        return squares

    def _cut(self, image: Image, x: float, y: float, side: float) -> NDArray:
        # A large face is sampled at a multiple of the size and averaged down, as skipping pixels would alias.
        pixels = self.size * int(np.clip(round(side / self.size), 1, 8))
        step = side / pixels
        to_image = np.array([[step, 0, x - step * (pixels - 1) / 2], [0, step, y - step * (pixels - 1) / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        square = cv2.warpAffine(image, to_image, (pixels, pixels), flags=flags, borderValue=(OUTSIDE_GREY,) * 3)
        square = square if self.colour else cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
        return cv2.resize(square, (self.size, self.size), interpolation=cv2.INTER_AREA)
