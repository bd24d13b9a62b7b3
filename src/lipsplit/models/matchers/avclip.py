"""SFA's frame-level AV-CLIP: sound and face embedded in one space, a vector for each video frame."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.matchers.temporal import smoothed
from lipsplit.models.registry import build_model

START_TEMPERATURE = 0.07
MAX_SHARPNESS = 100.0


class AVClip(nn.Module):
    """Two exchangeable encoders, each of which gives (batch, frames, width).

    An audio encoder takes (batch, 640 x frames) samples, and a video encoder (batch, frames, ...) features;
    both also take a (batch, frames) mask of the valid frames.

    Attributes:
        centre_frames: Above 0, each embedding loses its Gaussian mean over about so many frames. InfoNCE within a clip
            leaves that mean free, so it differs from person to person and only shifts their scores.
        calibration: (slope, threshold). The sum over frames of slope x (similarity - threshold) is the
            log-likelihood ratio of a voice belonging to a face. It is fitted on validation data.
    """

    calibration: Tensor

    def __init__(self, audio: Mapping[str, Any], video: Mapping[str, Any], centre_frames: int = 0) -> None:
        super().__init__()
        self.centre_frames = centre_frames
        self.audio = build_model(audio, "audio encoder")
        self.video = build_model(video, "video encoder")
        self.log_sharpness = nn.Parameter(torch.tensor(-math.log(START_TEMPERATURE)))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    @property
    def sharpness(self) -> Tensor:
        """One over the temperature."""
        return self.log_sharpness.exp().clamp_max(MAX_SHARPNESS)

    def embed_audio(self, waves: Tensor, valid: Tensor) -> Tensor:
        return self.normalised(self.audio(waves, valid), valid)

    def embed_video(self, faces: Tensor, valid: Tensor) -> Tensor:
        return self.normalised(self.video(faces, valid), valid)

    def normalised(self, embeddings: Tensor, valid: Tensor) -> Tensor:
        unit = F.normalize(embeddings.float(), dim=-1)
        if not self.centre_frames:
            return unit
        # A face that never moves leaves only rounding errors, which must not be raised to unit length.
        return F.normalize(unit - smoothed(unit, valid, self.centre_frames), dim=-1, eps=0.05)
