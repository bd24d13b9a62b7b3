"""AV-CLIP's light video encoders: how a few distances around the mouth change."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.matchers.temporal import TemporalStack, Whitening, high_passed, smoothed

# Each measure is the mean length of some pairs of the 68 points. Means are what different landmark models agree on.
MEASURES = {
    "gap between the lips": [(61, 67), (62, 66), (63, 65)],
    "height of the mouth": [(50, 58), (51, 57), (52, 56)],
    "width of the mouth": [(48, 54), (60, 64)],
    "nose to upper lip": [(32, 50), (33, 51), (34, 52)],
    "eyes to lower lip": [(39, 58), (27, 57), (42, 56)],
    "eyes to chin": [(39, 7), (27, 8), (42, 9)],
    # These two do not move with speech, so they show what is only the head turning or the tracker shaking.
    "eyes to nose": [(39, 32), (27, 33), (42, 34)],
    "eye to eye": [(36, 45), (39, 42)],
}
FURTHER_MEASURES = {
    "thickness of the upper lip": [(50, 61), (51, 62), (52, 63)],
    "thickness of the lower lip": [(58, 67), (57, 66), (56, 65)],
    "width of the lips' middle": [(49, 53), (59, 55)],
    "eyes to the mouth's corners": [(39, 48), (42, 54)],
}
RIDGE, LEVEL_FRAMES = 0.003, 20
FACE_WITHOUT_MOUTH = slice(0, 48)
TYPICAL_STEP, TYPICAL_GAP = 0.02, 0.1  # In face radii; they bring the inputs near 1.


class LipLandmarkEncoder(nn.Module):
    """Takes (batch, frames, 68, 2). Where the face is in the picture, its size and its tilt change nothing."""

    pairs: Tensor
    averages: Tensor
    measures, inputs = MEASURES, len(MEASURES) + 2

    def __init__(self, channels: int = 96, blocks: int = 4, width: int = 32) -> None:
        super().__init__()
        groups = list(self.measures.values())
        self.register_buffer("pairs", torch.tensor([pair for group in groups for pair in group]), persistent=False)
        averages = torch.block_diag(*(torch.full((len(group), 1), 1 / len(group)) for group in groups))
        self.register_buffer("averages", averages, persistent=False)
        self.stack = TemporalStack(self.inputs, channels, blocks, width)

    def forward(self, landmarks: Tensor, valid: Tensor) -> Tensor:
        with torch.autocast(landmarks.device.type, enabled=False):
            features = self.features(landmarks.float(), valid)
        return self.stack(features, valid)

    def features(self, landmarks: Tensor, valid: Tensor) -> Tensor:
        """Steps rather than shapes, since the shape of a mouth says who talks and not what is said."""
        lengths = self._lengths(landmarks, valid)
        has_step = F.pad(valid[:, 1:] & valid[:, :-1], (1, 0))[..., None]
        steps = F.pad(lengths.diff(dim=1), (0, 0, 1, 0)) * has_step
        return torch.cat([torch.asinh(steps / TYPICAL_STEP), torch.asinh(lengths[..., :1] / TYPICAL_GAP), has_step], -1)

    def _lengths(self, landmarks: Tensor, valid: Tensor) -> Tensor:
        """(batch, frames, measures), in face radii."""
        landmarks = torch.where(valid[..., None, None], landmarks, 0)
        face = landmarks[:, :, FACE_WITHOUT_MOUTH]
        radius = (face - face.mean(2, keepdim=True)).square().sum(-1).mean(2, keepdim=True).sqrt().clamp_min(1e-12)
        lengths = (landmarks[:, :, self.pairs[:, 0]] - landmarks[:, :, self.pairs[:, 1]]).norm(dim=-1)
        return lengths @ self.averages / radius


class LipMotionEncoder(LipLandmarkEncoder):
    """The same on more measures, which are also given whitened and at the level of the seconds around them.

    Whitening cancels what the head's motion adds to all of them, and the level adapts to how much each face moves.
    """

    measures = MEASURES | FURTHER_MEASURES
    inputs = 2 * len(measures) + 1

    def __init__(self, channels: int = 48, blocks: int = 2, width: int = 32) -> None:
        super().__init__(channels, blocks, width)
        self.whitening = Whitening(len(self.measures), RIDGE)

    def features(self, landmarks: Tensor, valid: Tensor) -> Tensor:
        lengths = self._lengths(landmarks, valid)
        motion = high_passed(lengths, valid)
        whitened = self.whitening(motion)
        levelled = whitened / (smoothed(whitened.square(), valid, LEVEL_FRAMES) + 0.01).sqrt()
        return torch.cat(
            [levelled, torch.asinh(motion / TYPICAL_STEP), torch.asinh(lengths[..., :1] / TYPICAL_GAP)], -1
        )
