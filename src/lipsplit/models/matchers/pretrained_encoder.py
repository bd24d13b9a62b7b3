"""The shape of SFA's two encoders: a pretrained backbone, and a head that is trained."""

from typing import Self

import torch
from torch import Tensor, nn

CLIPS_AT_ONCE = 8  # Through a backbone, whose first layers would otherwise fill a GPU.


class PretrainedEncoder(nn.Module):
    """A backbone and a head, which give (batch, frames, width). Training calls each, to crop or cache in between.

    Attributes:
        frozen: Whether the backbone stays as it is: no gradient, no dropout, no masking, no new statistics.
        window_frames: The most that is embedded at once. Longer input goes in overlapping windows, so that
            attention sees lengths like those of training and memory grows only as the input does.
    """

    def __init__(self, backbone: nn.Module, frozen: bool, window_frames: int) -> None:
        super().__init__()
        if window_frames < 1:
            raise ValueError(f"window_frames must be at least 1, not {window_frames}")
        self.backbone, self.frozen, self.window_frames = backbone, frozen, window_frames
        if frozen:
            backbone.requires_grad_(False).eval()

    def extract(self, inputs: Tensor, valid: Tensor) -> Tensor:
        """The backbone's (batch, frames, features). Padding changes nothing in the valid frames."""
        raise NotImplementedError

    def head(self, features: Tensor, valid: Tensor) -> Tensor:
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode and not self.frozen)
        return self

    def forward(self, inputs: Tensor, valid: Tensor) -> Tensor:
        frames, window = valid.shape[1], self.window_frames
        per_frame, margin = inputs.shape[1] // frames, window // 8
        parts, done = [], 0
        while done < frames:
            start = max(min(done - margin, frames - window), 0)
            stop = min(start + window, frames)
            shown = valid[:, start:stop]
            embedded = self.head(self.extract(inputs[:, start * per_frame : stop * per_frame], shown), shown)
            kept = stop if stop == frames else stop - margin
            parts.append(embedded[:, done - start : kept - start])
            done = kept
        return torch.cat(parts, 1)
