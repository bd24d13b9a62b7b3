"""WeSpeaker's ResNet speaker embedding (Wang et al., 2023), with the tensor names of its checkpoints."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.kaldi_fbank import KaldiFbank, fbank_frames

SHORTEST_SAMPLES = 1680  # Fewer leave one frame to pool, which has no variance.


class WeSpeakerResNet(nn.Module):
    """Embeds (batch, samples) as unit vectors (batch, embedding). The defaults are the challenge's ResNet34."""

    def __init__(
        self, width: int = 32, blocks: Sequence[int] = (3, 4, 6, 3), embedding: int = 256, bands: int = 80
    ) -> None:
        super().__init__()
        self.fbank = KaldiFbank(bands)
        self.conv1, self.bn1 = nn.Conv2d(1, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        first, second, third, fourth = blocks
        self.layer1 = _stage(width, width, first, stride=1)
        self.layer2 = _stage(width, 2 * width, second, stride=2)
        self.layer3 = _stage(2 * width, 4 * width, third, stride=2)
        self.layer4 = _stage(4 * width, 8 * width, fourth, stride=2)
        self.seg_1 = nn.Linear(2 * 8 * width * -(-bands // 8), embedding)

    def forward(self, waves: Tensor, lengths: Tensor | None = None) -> Tensor:
        """With `lengths` in samples, a padded wave gets the embedding that it has alone (in evaluation mode)."""
        if lengths is None:
            lengths = torch.full((len(waves),), waves.shape[1], device=waves.device)
        if lengths.min() < SHORTEST_SAMPLES:
            raise ValueError(f"a speaker embedding needs {SHORTEST_SAMPLES} samples, not {int(lengths.min())}")
        features = self.fbank(waves)
        valid = torch.arange(features.shape[1], device=waves.device) < fbank_frames(lengths)[:, None]
        mean = (features * valid[..., None]).sum(1, keepdim=True) / valid.sum(1)[:, None, None]
        return F.normalize(self.embed_features(features - mean, valid), dim=-1)

    def embed_features(self, features: Tensor, valid: Tensor) -> Tensor:
        """The network alone: (batch, frames, bands) and a mask (batch, frames) to embeddings of any norm."""
        # Zeroing the padding before every convolution makes it the convolution's own padding.
        mask = valid[:, None, None]
        maps = F.relu(self.bn1(self.conv1(features.mT[:, None] * mask))) * mask
        for block in (*self.layer1, *self.layer2, *self.layer3, *self.layer4):
            maps, mask = block(maps, mask)
        maps, mask = maps.flatten(1, 2).float(), mask[:, 0]
        frames = mask.sum(-1)
        mean = maps.sum(-1) / frames
        variance = ((maps - mean[..., None]) * mask).square().sum(-1) / (frames - 1)
        return self.seg_1(torch.cat([mean, (variance + 1e-7).sqrt()], -1))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, maps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        mask = mask[..., :: self.stride]
        inner = F.relu(self.bn1(self.conv1(maps))) * mask
        return F.relu(self.bn2(self.conv2(inner)) + self.shortcut(maps)) * mask, mask


def _stage(inputs: int, outputs: int, blocks: int, stride: int) -> nn.ModuleList:
    rest = (ResidualBlock(outputs, outputs, 1) for _ in range(blocks - 1))
    return nn.ModuleList([ResidualBlock(inputs, outputs, stride), *rest])
