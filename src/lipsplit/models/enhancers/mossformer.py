"""The layers of MossFormerGAN's blocks, with the tensor names of its checkpoint. Channels are last throughout."""

from collections.abc import Callable
from itertools import chain, starmap

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import linear

ROTATED, ROTARY_BASE = 32, 10_000
CONVOLUTION_TAPS = 31
LARGE_MATRIX = 1 << 15
# How many positions a layer takes at once. On a CPU that keeps its inputs in the cache, and on a GPU bounds memory.
POSITIONS_AT_ONCE = {"cpu": 1 << 10, "cuda": 1 << 16}


def by_rows(layer: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Runs `layer` on (rows, length, channels) a few rows at a time."""
    rows = max(POSITIONS_AT_ONCE.get(inputs[0].device.type, 1 << 16) // inputs[0].shape[1], 1)
    parts = zip(*(x.split(rows) for x in inputs), strict=True)
    first = layer(*next(parts))
    output = first.new_empty(len(inputs[0]), *first.shape[1:])
    for place, result in zip(output.split(rows), chain([first], starmap(layer, parts)), strict=True):
        place.copy_(result)
    return output


def products(first: Tensor, second: Tensor) -> Tensor:
    """`first @ second.mT`. Large ones take the faster path that `linear` has on a CPU."""
    if not first.is_cpu or second.shape[1] * second.shape[2] < LARGE_MATRIX:
        return first @ second.mT
    results = [linear(rows, columns, None) for rows, columns in zip(first, second, strict=True)]
    return torch.stack(results) if len(results) > 1 else results[0][None]


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def add_neighbours(x: Tensor, taps: Tensor) -> Tensor:
    """x plus its depthwise convolution along (rows, length, channels)."""
    kernel = taps.reshape(len(taps), 1, 1, -1).clone()
    reach = kernel.shape[-1] // 2
    kernel[..., reach] += 1
    return F.conv2d(x[:, None].permute(0, 3, 1, 2), kernel, padding=(0, reach), groups=len(taps))[:, :, 0].mT


class Memory(nn.Module):
    """A feed-forward sequential memory: each position hears `order` - 1 neighbours on either side."""

    def __init__(self, width: int, order: int) -> None:
        super().__init__()
        self.linear, self.project = Linear(width, width), Linear(width, width, bias=False)
        self.conv1 = nn.Conv2d(width, width, (2 * order - 1, 1), groups=width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x + add_neighbours(self.project(self.linear(x).relu_()), self.conv1.weight)


class ConvProjection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        taps = nn.ModuleDict({"conv": nn.Conv1d(outputs, outputs, CONVOLUTION_TAPS, groups=outputs, bias=False)})
        nested = nn.ModuleDict({"sequential": nn.ModuleDict({"1": taps})})
        self.mdl = nn.ModuleDict({"0": nn.LayerNorm(inputs), "1": Linear(inputs, outputs), "3": nested})

    def forward(self, x: Tensor) -> Tensor:
        projected = F.silu(self.mdl["1"](self.mdl["0"](x)), inplace=True)
        return add_neighbours(projected, self.get_parameter("mdl.3.sequential.1.conv.weight"))


class MossFormer(nn.Module):
    """Gated single-head attention on one clip's (rows, length, channels): along each row, and across the rows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        frequencies = ROTARY_BASE ** -(torch.arange(0, ROTATED, 2) / ROTATED)
        self.rotary_pos_emb = nn.ParameterDict({"freqs": nn.Parameter(frequencies, requires_grad=False)})
        self.to_hidden, self.to_qk = ConvProjection(width, 4 * width), ConvProjection(width, 2 * width)
        self.qk_offset_scale = nn.ParameterDict(
            {"gamma": 0.02 * torch.randn(4, 2 * width), "beta": torch.zeros(4, 2 * width)}
        )
        self.to_out = ConvProjection(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[-1] // 2
        shifted = torch.cat([F.pad(x[..., :half], (0, 0, 1, -1)), x[..., half:]], -1)
        hidden, base = by_rows(self.to_hidden, shifted), by_rows(self.to_qk, shifted)
        angles = torch.arange(x.shape[1], device=x.device)[:, None] * self.rotary_pos_emb["freqs"]
        turns = torch.polar(torch.ones_like(angles), angles)

        def across(base: Tensor, hidden: Tensor, turns: Tensor) -> Tensor:
            base = base.contiguous()
            affinity = _affinity(self._head(base, 0, turns), self._head(base, 2, turns))
            affinity.diagonal(dim1=1, dim2=2).zero_()
            return products(affinity, hidden.mT)

        def along(x: Tensor, base: Tensor, hidden: Tensor, attended: Tensor) -> Tensor:
            query, linear_query, key, linear_key = (self._head(base, head, turns) for head in range(4))
            affinity, length = _affinity(query, key), x.shape[1]
            # Linear attention, multiplied out in whichever order is cheaper.
            if length <= 2 * hidden.shape[-1]:
                affinity.add_(products(linear_query, linear_key), alpha=1 / length)
            else:
                attended = attended.add(products(linear_query, hidden.mT @ linear_key), alpha=1 / length)
            attended = products(affinity, hidden.mT).add_(attended)
            (attended_v, attended_u), (v, u) = attended.chunk(2, -1), hidden.chunk(2, -1)
            return x + self.to_out((attended_v * u).sigmoid_().mul_(attended_u).mul_(v))

        crossed = by_rows(across, base.transpose(0, 1), hidden.transpose(0, 1), turns[:, None])
        return by_rows(along, x, base, hidden, crossed.transpose(0, 1))

    def _head(self, base: Tensor, head: int, turns: Tensor) -> Tensor:
        scaled = torch.addcmul(self.qk_offset_scale["beta"][head], base, self.qk_offset_scale["gamma"][head])
        torch.view_as_complex(scaled[..., :ROTATED].unflatten(-1, (-1, 2))).mul_(turns)
        return scaled


def _affinity(query: Tensor, key: Tensor) -> Tensor:
    return products(query.div_(key.shape[1]), key).relu_().square_()


class ChannelGate(nn.Module):
    """Squeeze and excitation over all of one clip's positions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.avg_pool_layer, self.max_pool_layer = (
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.Sigmoid()) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.avg_pool_layer(x.mean((0, 1))) + self.max_pool_layer(x.amax((0, 1))))


class Norm(nn.Module):
    """Over the channels of (frames, bins, channels), and over the bins too if there are `bins`."""

    def __init__(self, width: int, bins: int = 1) -> None:
        super().__init__()
        self.gamma, self.beta = (nn.Parameter(torch.full((1, width, 1, bins), value)) for value in (1.0, 0.0))

    def forward(self, x: Tensor) -> Tensor:
        gamma, beta = (values[0, :, 0].T.squeeze(0) for values in (self.gamma, self.beta))
        return F.layer_norm(x, gamma.shape, gamma, beta)


class FrameProjection(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, bins: int) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, 1), nn.PReLU(), Norm(outputs, bins))

    def forward(self, x: Tensor) -> Tensor:
        return self[2](self[1](F.linear(x, self.get_parameter("0.weight").flatten(1), self.get_parameter("0.bias"))))
