"""TIGER's multi-scale convolution, on (sequences, positions, channels).

Its layers see that as channels-last images of one row, (sequences, channels, 1, positions), which takes no copy.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import is_eager_cpu, linear

KERNEL, DROPOUT, NORM_EPS = 5, 0.1, 1e-8


class UConv(nn.Module):
    """Halves the length `depth` - 1 times, mixes all scales at the coarsest, and climbs back."""

    def __init__(self, channels: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.proj_1x1 = ConvNorm(Pointwise(channels, hidden), nn.PReLU())
        self.spp_dw = nn.ModuleList(ConvNorm(Depthwise(hidden, KERNEL, 2 if level else 1)) for level in range(depth))
        self.globalatt = GlobalMix(hidden)
        self.loc_glo_fus = nn.ModuleList(Fusion(hidden, 1) for _ in range(depth))
        self.last_layer = nn.ModuleList(Fusion(hidden, KERNEL) for _ in range(depth - 1))
        self.res_conv = Pointwise(hidden, channels)
        # The checkpoints hold this layer, but nothing reads its result, and DDP waits for every gradient.
        self.loc_glo_fus[-1].requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        scales = [self.proj_1x1(_as_images(x))]
        for layer in self.spp_dw:
            scales.append(layer(scales[-1]))
        _, *scales, summary = scales
        for scale in scales:
            summary = summary + average_to(scale, summary.shape[3])
        summary = self.globalatt(summary)
        fused = [fusion(scale, summary) for fusion, scale in zip(self.loc_glo_fus, scales, strict=False)]
        # A U-Net would start from the coarsest scale. The authors' code, and so their weights, start from this one.
        result = fused[-2]
        for fusion, scale in zip(reversed(self.last_layer), reversed(fused), strict=True):
            result = fusion(scale, result)
        return x + _as_sequences(self.res_conv(result))


class GlobalMix(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = ConvNorm(Pointwise(channels, channels, bias=False))
        self.dwconv = Depthwise(channels, KERNEL)
        self.fc2 = ConvNorm(Pointwise(channels, channels, bias=False))
        self.drop = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor) -> Tensor:
        return self.drop(self.fc2(self.drop(self.dwconv(self.fc1(x)).relu())))


class Fusion(nn.Module):
    """Gates and shifts one sequence by another of any length."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.local_embedding, self.global_embedding, self.global_act = (
            ConvNorm(Depthwise(channels, kernel, bias=False)) for _ in range(3)
        )

    def forward(self, local: Tensor, guide: Tensor) -> Tensor:
        shift = resize_to(self.global_embedding(guide), local.shape[3])
        gate = resize_to(self.global_act(guide).sigmoid(), local.shape[3])
        return shift.addcmul_(self.local_embedding(local), gate)


class ConvNorm(nn.Module):
    """A convolution, then a norm over the whole of each sequence."""

    def __init__(self, conv: nn.Conv1d, act: nn.Module | None = None) -> None:
        super().__init__()
        self.conv, self.norm, self.act = conv, nn.GroupNorm(1, conv.out_channels, NORM_EPS), act

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return self.act(x) if self.act else x


class Depthwise(nn.Conv1d):
    def __init__(self, channels: int, kernel: int, stride: int = 1, bias: bool = True) -> None:
        super().__init__(channels, channels, kernel, stride, groups=channels, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size == (1,) and self.bias is None:
            return x * self.weight
        stride, padding = (1, *self.stride), (0, self.kernel_size[0] // 2)
        return F.conv2d(x, self.weight.unsqueeze(2), self.bias, stride, padding, 1, self.groups)


class Pointwise(nn.Conv1d):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 1, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return _as_images(linear(_as_sequences(x), self.weight[..., 0], self.bias))


def average_to(x: Tensor, length: int) -> Tensor:
    """Adaptive average pooling. As a matrix it also compiles, exports at any length, and has a repeatable gradient."""
    if is_eager_cpu(x):
        return F.adaptive_avg_pool2d(x, (1, length))
    # Counted in 1 / length of a position, each output covers x.shape[3] and each input covers `length`.
    outputs = torch.arange(length, device=x.device)[:, None] * x.shape[3]
    inputs = torch.arange(x.shape[3], device=x.device) * length
    touches = ((inputs + length > outputs) & (inputs < outputs + x.shape[3])).to(x.dtype)
    return _as_images(touches @ _as_sequences(x) / touches.sum(1, keepdim=True))


def resize_to(x: Tensor, length: int) -> Tensor:
    """By the nearest position. Torch's rounding in float32 is part of the trained network, and ONNX's is another."""
    if is_eager_cpu(x):
        return F.interpolate(x, (1, length))
    source, target = (torch.full((), size, dtype=torch.float32, device=x.device) for size in (x.shape[3], length))
    nearest = (torch.arange(length, device=x.device) * (source / target)).long()
    return _as_images(_as_sequences(x).index_select(1, nearest))


def _as_images(x: Tensor) -> Tensor:
    return x[:, None].permute(0, 3, 1, 2)


def _as_sequences(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).squeeze(1)
