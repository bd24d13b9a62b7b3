"""Placing the landmarks of a face that is already found with FAN, as DAVE does."""

from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from lipsplit.faces.pictures import pictures_of
from lipsplit.types import FaceTrack, Floats, Image

SIDE = 256
# FAN's square, from the box around the landmarks: its side over width plus height, and its rise over the height.
SCALE, RISE = 200 / 195, 0.12
FACES_AT_ONCE = {"cpu": 1, "cuda": 32}
# Each landmark's place in a mirror: jaw, brows, nose, eyes, outer lips and inner lips.
MIRRORED = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40, 54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1
]


@dataclass(frozen=True)
class FanLandmarks:
    model: nn.Module

    @torch.inference_mode()
    def __call__(self, face: FaceTrack) -> FaceTrack:
        """The same track with FAN's landmarks. Frames that have no picture keep theirs."""
        device, landmarks = next(self.model.parameters()).device, face.landmarks.copy()
        left, top, right, bottom = face.boxes.T
        sides = SCALE * (right - left + bottom - top)
        corners = np.stack([left + right - sides, top + bottom - 2 * RISE * (bottom - top) - sides], 1) / 2
        squares = ((index, _square(image, corners[index], sides[index])) for index, image in pictures_of(face))
        while batch := dict(islice(squares, FACES_AT_ONCE.get(device.type, 1))):
            frames = list(batch)
            images = torch.from_numpy(np.stack(list(batch.values()))).to(device).permute(0, 3, 1, 2) / 255
            plain, mirrored = self.model(torch.cat([images, images.flip(-1)])).chunk(2)
            places = _peaks(plain + mirrored[:, MIRRORED].flip(-1)).cpu().numpy()
            landmarks[frames] = corners[frames, None] + places * sides[frames, None, None]
        return replace(face, landmarks=landmarks)


def _square(image: Image, corner: Floats, side: float) -> np.ndarray:
    step = side / SIDE
    to_image = np.array([[step, 0, corner[0] + step / 2], [0, step, corner[1] + step / 2]])
    return cv2.warpAffine(image, to_image, (SIDE, SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _peaks(heat: Tensor) -> Tensor:
    """(batch, 68, 2): x and y as shares of the side. A parabola places each between cells, as lips move by less."""
    cells, flat = heat.shape[-1], heat.flatten(2)
    height, best = flat.max(2, keepdim=True)
    places = []
    for cell, stride in ((best % cells, 1), (best // cells, cells)):
        inner = (cell > 0) & (cell < cells - 1)
        before, after = flat.gather(2, best - stride * inner), flat.gather(2, best + stride * inner)
        places.append(cell + 0.5 + (after - before) / (2 * (2 * height - before - after)).clamp_min(1e-12))
    return torch.cat(places, 2) / cells
