"""The Face Alignment Network (Bulat and Tzimiropoulos, 2017), with the tensor names of its 2DFAN4 checkpoint."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.types import LANDMARKS

HOURGLASS_DEPTH = 4


class FAN(nn.Module):
    """A landmark detector: RGB in [0, 1], (batch, 3, side, side), to heat maps (batch, 68, side / 4, side / 4)."""

    def __init__(self, width: int = 256, stacks: int = 4) -> None:
        super().__init__()
        self.stacks = stacks
        self.conv1, self.bn1 = nn.Conv2d(3, width // 4, 7, 2, 3), nn.BatchNorm2d(width // 4)
        self.conv2, self.conv3 = ScalesBlock(width // 4, width // 2), ScalesBlock(width // 2, width // 2)
        self.conv4 = ScalesBlock(width // 2, width)
        for stack in range(stacks):
            layers = {
                "m": Hourglass(width),
                "top_m_": ScalesBlock(width, width),
                "conv_last": nn.Conv2d(width, width, 1),
                "bn_end": nn.BatchNorm2d(width),
                "l": nn.Conv2d(width, LANDMARKS, 1),
            }
            if stack < stacks - 1:
                layers |= {"bl": nn.Conv2d(width, width, 1), "al": nn.Conv2d(LANDMARKS, width, 1)}
            for name, layer in layers.items():
                self.add_module(f"{name}{stack}", layer)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.bn1(self.conv1(images.contiguous(memory_format=torch.channels_last))).relu_()
        maps = self.conv4(self.conv3(F.avg_pool2d(self.conv2(maps), 2)))
        for stack in range(self.stacks):
            features = maps
            for name in ("m", "top_m_", "conv_last", "bn_end"):
                features = self.get_submodule(f"{name}{stack}")(features)
            heat = self.get_submodule(f"l{stack}")(features.relu_())
            if stack < self.stacks - 1:
                maps = maps + self.get_submodule(f"bl{stack}")(features) + self.get_submodule(f"al{stack}")(heat)
        return heat


class ScalesBlock(nn.Module):
    """Three convolutions in a row, whose outputs stand side by side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widths = inputs, outputs // 2, outputs // 4, outputs // 4
        for layer in (1, 2, 3):
            self.add_module(f"bn{layer}", nn.BatchNorm2d(widths[layer - 1]))
            self.add_module(f"conv{layer}", nn.Conv2d(widths[layer - 1], widths[layer], 3, padding=1, bias=False))
        self.downsample = nn.Sequential()
        if inputs != outputs:
            self.downsample.extend([nn.BatchNorm2d(inputs), nn.ReLU(), nn.Conv2d(inputs, outputs, 1, bias=False)])

    def forward(self, maps: Tensor) -> Tensor:
        scales = [maps]
        for layer in (1, 2, 3):
            scales.append(self.get_submodule(f"conv{layer}")(self.get_submodule(f"bn{layer}")(scales[-1]).relu_()))
        return torch.cat(scales[1:], 1).add_(self.downsample(maps))


class Hourglass(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.b2_plus_1 = ScalesBlock(width, width)
        for level in range(1, HOURGLASS_DEPTH + 1):
            for place in (1, 2, 3):
                self.add_module(f"b{place}_{level}", ScalesBlock(width, width))

    def forward(self, maps: Tensor, level: int = HOURGLASS_DEPTH) -> Tensor:
        skip, down, up = (self.get_submodule(f"b{place}_{level}") for place in (1, 2, 3))
        coarse = down(F.avg_pool2d(maps, 2))
        coarse = self.forward(coarse, level - 1) if level > 1 else self.b2_plus_1(coarse)
        return skip(maps) + F.interpolate(up(coarse), scale_factor=2)
