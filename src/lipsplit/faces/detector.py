"""Finding faces with MediaPipe's full-range BlazeFace."""

import math
from collections.abc import Iterable

import numpy as np

from lipsplit.faces.tflite import INPUT_SIDE, FaceModel, Region
from lipsplit.types import Image

ANCHOR_STRIDE = 4
MIN_LOGIT = math.log(0.6 / 0.4)
CONTEXT = 1.5  # The landmark model wants this much of the picture around a face.
TILES_ACROSS = 3  # The detector needs a face of about 7% of its view, so thirds find faces of 3% of the picture.
TILE_OVERLAP = 0.2


class FaceDetector:
    def __init__(self) -> None:
        self._model = FaceModel("face_detection_full_range_sparse.tflite", darkest=-1)
        centres = np.arange(ANCHOR_STRIDE / 2, INPUT_SIDE, ANCHOR_STRIDE, dtype=np.float32)
        self._anchors = np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2)

    def detect(self, image: Image, views: Iterable[Region]) -> list[Region]:
        """The upright region around each face in these views of the picture, surest first."""
        candidates = []
        for view in views:
            boxes, logits = self._model(image, view)
            for anchor in np.flatnonzero(logits > MIN_LOGIT):
                # Eight pairs: centre, size, then six key points, of which the eyes come first.
                pairs = boxes[0, anchor].reshape(8, 2)
                centre, _, left_eye, right_eye = view.place(pairs[:4] + self._anchors[anchor])
                side = CONTEXT * float(pairs[1].max()) * view.side / INPUT_SIDE
                across, down = right_eye - left_eye
                if 0 <= centre[0] < image.shape[1] and 0 <= centre[1] < image.shape[0]:
                    region = Region(float(centre[0]), float(centre[1]), side, math.atan2(down, across))
                    candidates.append((float(logits[0, anchor, 0]), region))
        faces: list[Region] = []
        for _, region in sorted(candidates, key=lambda candidate: -candidate[0]):
            if not any(region.holds_same_face(face) for face in faces):
                faces.append(region)
        return faces


def whole_view(image: Image) -> Region:
    height, width = image.shape[:2]
    return Region(width / 2, height / 2, max(height, width))


def tile_views(image: Image) -> list[Region]:
    """Overlapping close-ups for small faces; none if the whole view already shows all usable detail."""
    height, width = image.shape[:2]
    if max(height, width) <= 2 * INPUT_SIDE:
        return []
    side = max(max(height, width) / TILES_ACROSS, 2 * INPUT_SIDE)

    def centres(length: int) -> list[float]:
        count = math.ceil((length - side) / (side * (1 - TILE_OVERLAP))) + 1
        return np.linspace(side / 2, length - side / 2, count).tolist() if length > side else [length / 2]

    return [Region(x, y, side) for y in centres(height) for x in centres(width)]
