"""SFA's frame-level contrastive loss (equations 3 to 5)."""

import torch
from torch import Tensor


def symmetric_infonce(video: Tensor, audio: Tensor, valid: Tensor, sharpness: Tensor | float) -> Tensor:
    """Each frame must pick out its own moment among those of its clip, from sound to face and back.

    Args:
        video, audio: (batch, frames, width), of unit length.
        valid: (batch, frames). Other frames are neither scored nor offered as wrong answers.
        sharpness: One over the temperature.

    Returns:
        The sum of the two directions, averaged over each clip's frames and then over the clips that have any.
    """
    return infonce_per_clip(video, audio, valid, sharpness).sum() / valid.any(1).sum().clamp_min(1)


def infonce_per_clip(video: Tensor, audio: Tensor, valid: Tensor, sharpness: Tensor | float) -> Tensor:
    """(batch,), and 0 for a clip with no valid frame."""
    with torch.autocast(video.device.type, enabled=False):
        logits = sharpness * video.float() @ audio.float().mT
    logits = logits.masked_fill(~(valid[:, :, None] & valid[:, None, :]), -1e9)
    losses = -(logits.log_softmax(2) + logits.log_softmax(1)).diagonal(dim1=1, dim2=2)
    return (losses * valid).sum(1) / valid.sum(1).clamp_min(1)
