"""EfficientNetV2 (Tan and Le, 2021) without its classifier, with the tensor names of timm's `tf_efficientnetv2_s`.

Written out because timm needs torchvision, which does not load beside every build of torch.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

Norm = partial(nn.BatchNorm2d, eps=1e-3)


class SameConv(nn.Conv2d):
    """TensorFlow's padding: a strided convolution pads an even axis at its end only."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, kernel // 2 if stride == 1 else 0, groups=groups, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        if self.stride[0] > 1:
            maps = F.pad(maps, (maps.shape[-1] % 2, 1, maps.shape[-2] % 2, 1))
        return super().forward(maps)


class PlainBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        self.conv, self.bn1 = SameConv(inputs, outputs, 3, stride), Norm(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return F.silu(self.bn1(self.conv(maps)))


class FusedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        wide = inputs * expansion
        self.conv_exp, self.bn1 = SameConv(inputs, wide, 3, stride), Norm(wide)
        self.conv_pwl, self.bn2 = SameConv(wide, outputs, 1), Norm(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return self.bn2(self.conv_pwl(F.silu(self.bn1(self.conv_exp(maps)))))


class DepthwiseBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        wide, narrow = inputs * expansion, inputs // 4
        self.conv_pw, self.bn1 = SameConv(inputs, wide, 1), Norm(wide)
        self.conv_dw, self.bn2 = SameConv(wide, wide, 3, stride, groups=wide), Norm(wide)
        self.se = nn.ModuleDict({"conv_reduce": nn.Conv2d(wide, narrow, 1), "conv_expand": nn.Conv2d(narrow, wide, 1)})
        self.conv_pwl, self.bn3 = SameConv(wide, outputs, 1), Norm(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        maps = F.silu(self.bn2(self.conv_dw(F.silu(self.bn1(self.conv_pw(maps))))))
        gate = self.se["conv_expand"](F.silu(self.se["conv_reduce"](maps.mean((2, 3), keepdim=True))))
        return self.bn3(self.conv_pwl(maps * gate.sigmoid()))


class Stage(NamedTuple):
    block: type[nn.Module]
    repeats: int
    stride: int
    expansion: int
    width: int


SMALL = (
    Stage(PlainBlock, 2, 1, 1, 24),
    Stage(FusedBlock, 4, 2, 4, 48),
    Stage(FusedBlock, 4, 2, 4, 64),
    Stage(DepthwiseBlock, 6, 2, 4, 128),
    Stage(DepthwiseBlock, 9, 1, 6, 160),
    Stage(DepthwiseBlock, 15, 2, 6, 256),
)


class EfficientNetV2(nn.Module):
    """Images (batch, 3, height, width) to feature maps with `outputs` channels; a 32nd of the size for `SMALL`."""

    def __init__(self, stages: Sequence[Stage] = SMALL, outputs: int = 1280) -> None:
        super().__init__()
        width = stages[0].width
        self.conv_stem, self.bn1 = SameConv(3, width, 3, 2), Norm(width)
        self.blocks = nn.ModuleList()
        for stage in stages:
            rest = (stage.block(stage.width, stage.width, 1, stage.expansion) for _ in range(stage.repeats - 1))
            self.blocks.append(nn.ModuleList([stage.block(width, stage.width, stage.stride, stage.expansion), *rest]))
            width = stage.width
        self.conv_head, self.bn2 = SameConv(width, outputs, 1), Norm(outputs)

    def forward(self, images: Tensor) -> Tensor:
        maps = F.silu(self.bn1(self.conv_stem(images)))
        for stage in self.blocks:
            for block in stage.children():
                changed = block(maps)
                maps = maps + changed if changed.shape == maps.shape else changed
        return F.silu(self.bn2(self.conv_head(maps)))
