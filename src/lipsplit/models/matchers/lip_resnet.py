"""The lip-reading 3D-ResNet18 (Afouras et al., 2018), with the tensor names of its public checkpoint."""

from collections import OrderedDict

import torch.nn.functional as F
from torch import Tensor, nn

EPSILON = 1e-3
REACH_FRAMES = 2  # Of the first layer, to either side. The rest sees one frame at a time.


class LipResNet(nn.Module):
    """Lip features: (batch, 1, frames, side, side) to (batch, frames, 8 x channels), zero where not `valid`."""

    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        self.frontend3D = nn.Sequential(
            nn.Conv3d(1, channels, (2 * REACH_FRAMES + 1, 7, 7), (1, 2, 2), (REACH_FRAMES, 3, 3), bias=False),
            nn.BatchNorm2d(channels, EPSILON),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
        )
        layers = [
            LipResNetStage(channels, channels, 1),
            *(LipResNetStage(n * channels, 2 * n * channels, 2) for n in (1, 2, 4)),
        ]
        self.resnet = nn.Sequential(OrderedDict((f"layer{n}", layer) for n, layer in enumerate(layers, 1)))

    def forward(self, pictures: Tensor, valid: Tensor) -> Tensor:
        stem, *after_stem = self.frontend3D
        # Five frames as five channels: the same sum as the 3D convolution, but padding is never computed.
        stacks = F.pad(pictures[:, 0], (0, 0, 0, 0, REACH_FRAMES, REACH_FRAMES)).unfold(1, 2 * REACH_FRAMES + 1, 1)
        x = F.conv2d(stacks[valid].permute(0, 3, 1, 2), stem.get_parameter("weight")[:, 0], stride=2, padding=3)
        for layer in after_stem:
            x = layer(x)
        pooled = self.resnet(x).mean((2, 3))
        return pooled.new_zeros(*valid.shape, pooled.shape[1]).index_put((valid,), pooled)


class LipResNetStage(nn.Module):
    """Two residual steps. Unlike torchvision's, the second shortcut starts before the first step's norm."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.conv1a = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2a, self.conv1b, self.conv2b = (nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False) for _ in range(3))
        self.bn1a, self.outbna, self.bn1b, self.outbnb = (nn.BatchNorm2d(outputs, EPSILON) for _ in range(4))
        # The checkpoint has one in the first stage too, unused; DDP fails on a parameter that waits for a gradient.
        self.downsample = nn.Conv2d(inputs, outputs, 1, stride, bias=False).requires_grad_(stride > 1)

    def forward(self, x: Tensor) -> Tensor:
        first = self.conv2a(F.relu(self.bn1a(self.conv1a(x)))) + (self.downsample(x) if self.stride > 1 else x)
        second = self.conv2b(F.relu(self.bn1b(self.conv1b(F.relu(self.outbna(first)))))) + first
        return F.relu(self.outbnb(second))
