"""SFA's frame-level AV-CLIP: sound and face embedded in one space, a vector for each video frame."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.registry import build_model

START_TEMPERATURE = 0.07
MAX_SHARPNESS = 100.0


class AVClip(nn.Module):
    """Two exchangeable encoders, each of which gives (batch, frames, width).

    An audio encoder takes (batch, 640 x frames) samples, and a video encoder (batch, frames, ...) features;
    both also take a (batch, frames) mask of the valid frames.

    Attributes:
        calibration: (slope, threshold). The sum over frames of slope x (similarity - threshold) is the
            log-likelihood ratio of a voice belonging to a face. It is fitted on validation data.
    """

    calibration: Tensor

    def __init__(self, audio: Mapping[str, Any], video: Mapping[str, Any]) -> None:
        super().__init__()
        self.audio = build_model(audio, "audio encoder")
        self.video = build_model(video, "video encoder")
        self.log_sharpness = nn.Parameter(torch.tensor(-math.log(START_TEMPERATURE)))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    @property
    def sharpness(self) -> Tensor:
        """One over the temperature."""
        return self.log_sharpness.exp().clamp_max(MAX_SHARPNESS)

    def embed_audio(self, waves: Tensor, valid: Tensor) -> Tensor:
        return F.normalize(self.audio(waves, valid).float(), dim=-1)

    def embed_video(self, faces: Tensor, valid: Tensor) -> Tensor:
        return F.normalize(self.video(faces, valid).float(), dim=-1)
