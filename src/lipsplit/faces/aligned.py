"""The lower half of a face, upright and in the place that StableSyncNet expects it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lipsplit.faces.pictures import pictures_of
from lipsplit.types import FaceTrack

# The centres of the two eyebrows and of the nose: their landmarks, and their places as x + iy on the canvas.
ANCHORS = slice(17, 22), slice(22, 27), slice(27, 36)
TEMPLATE = np.array([47.6 + 56j, 162.4 + 56j, 105 + 112j])
CANVAS, SIDE = (210, 280), 256
OUTSIDE_GREY = 127


def aligned_lower_faces(face: FaceTrack) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """(frames, 128, 256, 3), and for which frames there is a picture of the face. The others are zeros."""
    pictures, cut = np.zeros((len(face.quality), SIDE // 2, SIDE, 3), np.uint8), np.zeros(len(face.quality), bool)
    for index, image in pictures_of(face):
        anchors = np.array([face.landmarks[index, points].mean(0) @ [1, 1j] for points in ANCHORS])
        found, wanted = anchors - anchors.mean(), TEMPLATE - TEMPLATE.mean()
        if found.any():
            turn = np.exp(1j * np.angle(np.vdot(found, wanted))) * np.linalg.norm(wanted) / np.linalg.norm(found)
            shift = TEMPLATE.mean() - turn * anchors.mean()
            to_canvas = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
            canvas = cv2.warpAffine(image, to_canvas, CANVAS, borderValue=(OUTSIDE_GREY,) * 3)
            pictures[index] = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_LANCZOS4)[SIDE // 2 :]
            cut[index] = True
    return pictures, cut
