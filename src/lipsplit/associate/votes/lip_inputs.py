"""What a video encoder is given of a face. Training and inference both ask here."""

import numpy as np
from numpy.typing import NDArray
from torch import nn

from lipsplit.errors import ModelError
from lipsplit.faces.crop import LipCrop
from lipsplit.models.matchers.pixel_encoder import LipPixelEncoder
from lipsplit.types import FaceTrack


def crop_of(encoder: nn.Module) -> LipCrop | None:
    """None for an encoder that reads landmarks."""
    try:
        return LipCrop(**encoder.crop) if isinstance(encoder, LipPixelEncoder) else None
    except TypeError as error:
        raise ModelError(f"the matcher's crop cannot be made from these settings ({error})") from error


def face_inputs(face: FaceTrack, crop: LipCrop | None) -> tuple[NDArray, NDArray[np.bool_]]:
    """Pictures or landmarks, (frames, ...), and which frames show the face."""
    return crop(face) if crop else (face.landmarks, face.quality > 0)
