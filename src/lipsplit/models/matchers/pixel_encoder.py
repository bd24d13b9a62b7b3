"""SFA's video encoder: a lip-reading ResNet, and a Transformer over its frames."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from lipsplit.models.matchers.lip_resnet import LipResNet
from lipsplit.models.matchers.pretrained_encoder import CLIPS_AT_ONCE, PretrainedEncoder
from lipsplit.models.matchers.transformer import FrameTransformer


class LipPixelEncoder(PretrainedEncoder):
    """A video encoder from grey bytes (batch, frames, side, side) to (batch, frames, 8 x `channels`).

    Attributes:
        crop: The arguments of the `LipCrop` that makes its input. They travel with the weights, so that
            training and inference cannot differ.
    """

    def __init__(
        self,
        crop: Mapping[str, Any],
        pixel_mean: float,
        pixel_deviation: float,
        channels: int,
        frozen: bool,
        transformer: Mapping[str, Any],
        window_frames: int,
    ) -> None:
        super().__init__(LipResNet(channels), frozen, window_frames)
        self.crop, self.pixel_mean, self.pixel_deviation = dict(crop), pixel_mean, pixel_deviation
        self.transformer = FrameTransformer(8 * channels, **transformer)

    def extract(self, inputs: Tensor, valid: Tensor) -> Tensor:
        def features(pictures: Tensor, seen: Tensor) -> Tensor:
            # Zero after normalising is what the first layer pads with.
            normalised = (pictures / 255 - self.pixel_mean) / self.pixel_deviation * seen[..., None, None]
            return self.backbone(normalised[:, None], seen).float()

        size = len(inputs) if self.backbone.training else CLIPS_AT_ONCE  # BatchNorm learns from the whole batch.
        return torch.cat([features(*part) for part in zip(inputs.split(size), valid.split(size), strict=True)])

    def head(self, features: Tensor, valid: Tensor) -> Tensor:
        return self.transformer(features, valid)
