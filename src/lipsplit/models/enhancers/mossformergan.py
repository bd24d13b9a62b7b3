"""MossFormerGAN's generator (ClearerVoice's MossFormerGAN_SE_16K), with the tensor names of its checkpoint."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import chain, starmap
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import linear
from lipsplit.models.layers import inverse_stft

FFT_SIZE, HOP = 400, 100
BINS, HALVED_BINS = FFT_SIZE // 2 + 1, FFT_SIZE // 4 + 1
COMPRESSION = 0.3
HEADS, KEY_WIDTH = 4, math.ceil(512 / HALVED_BINS)
DENSE_LAYERS = 4
ROTATED, ROTARY_BASE = 32, 10_000
CONVOLUTION_TAPS = 31
LARGE_MATRIX = 1 << 15
# How many positions a layer takes at once. On a CPU that keeps its inputs in the cache, and on a GPU bounds memory.
POSITIONS_AT_ONCE = {"cpu": 1 << 10, "cuda": 1 << 16}


class MossFormerGAN(nn.Module):
    """Denoises one wave (samples,) of about unit power. For inference: it works in place and has no dropout."""

    window: Tensor

    def __init__(self, width: int = 64, blocks: int = 6) -> None:
        super().__init__()
        self.dense_encoder = nn.Sequential()
        self.dense_encoder.add_module("conv_1", _unit(nn.Conv2d(3, width, 1)))
        self.dense_encoder.add_module("dilated_dense", DenseBlock(width))
        self.dense_encoder.add_module("conv_2", _unit(nn.Conv2d(width, width, (1, 3), (1, 2), (0, 1))))
        self.blocks = nn.Sequential(*(DualPathBlock(width) for _ in range(blocks)))
        self.mask_decoder, self.complex_decoder = MaskDecoder(width), ComplexDecoder(width)
        self.register_buffer("window", torch.hamming_window(FFT_SIZE), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        length = max(math.ceil(len(wave) / HOP) * HOP, FFT_SIZE)
        extended = wave.repeat(math.ceil(length / len(wave)))[:length]
        spectrum = torch.stft(extended, FFT_SIZE, HOP, window=self.window, return_complex=True).T
        cleaned = _raised(self.clean(_raised(spectrum, COMPRESSION)), 1 / COMPRESSION).T
        return inverse_stft(cleaned.real, cleaned.imag, HOP, self.window, len(wave))

    def clean(self, spectrum: Tensor) -> Tensor:
        """The network alone, on a compressed complex (frames, bins)."""
        maps = self.dense_encoder(_as_maps(torch.stack([spectrum.abs(), spectrum.real, spectrum.imag], -1)))
        maps = _as_maps(self.blocks(_as_grid(maps)))
        return self.mask_decoder(maps) * spectrum + torch.complex(*self.complex_decoder(maps)[0])


class DualPathBlock(nn.Module):
    """On (frames, bins, channels): along frequency, along time, and then attention between whole frames."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.Fconv = nn.Conv2d(width, 2 * width, (1, 2), groups=width)
        for path in ("intra", "inter"):
            layers = {
                "norm": ChannelBinNorm(width),
                "to_u": ConvProjection(2 * width, 2 * width),
                "to_v": ConvProjection(2 * width, 2 * width),
                "rnn": nn.Sequential(FSMN(2 * width, order=20)),
                "linear": nn.ConvTranspose1d(2 * width, width, 2),
                "mossformer": MossFormer(width),
                "se": ChannelGate(width),
            }
            for name, layer in layers.items():
                self.add_module(f"{path}_{name}", layer)
        for head in range(HEADS):
            for name, outputs in {"Q": KEY_WIDTH, "K": KEY_WIDTH, "V": width // HEADS}.items():
                self.add_module(f"attn_conv_{name}_{head}", FrameProjection(width, outputs, HALVED_BINS))
        self.attn_concat_proj = FrameProjection(width, width, HALVED_BINS)

    def forward(self, x: Tensor) -> Tensor:
        x = self._path("inter", self._path("intra", x).transpose(0, 1).contiguous()).transpose(0, 1).contiguous()
        heads = []
        for head in range(HEADS):
            query, key, value = (self.get_submodule(f"attn_conv_{name}_{head}")(x).flatten(1) for name in "QKV")
            attention = linear(query / key.shape[1] ** 0.5, key, None).softmax(1)
            heads.append(linear(attention, value.T, None).view(*x.shape[:2], -1))
        return x + self.attn_concat_proj(torch.cat(heads, -1))

    def _path(self, path: str, x: Tensor) -> Tensor:
        gated = by_rows(partial(self._gated_pairs, path), x)
        return x + self.get_submodule(f"{path}_se")(self.get_submodule(f"{path}_mossformer")(gated))

    def _gated_pairs(self, path: str, x: Tensor) -> Tensor:
        """Joins each two neighbours, gates them, and gives each its share back."""
        norm, to_u, to_v, memory = (self.get_submodule(f"{path}_{name}") for name in ("norm", "to_u", "to_v", "rnn"))
        normed = norm(x)
        if path == "intra":
            doubled, taps = normed.repeat_interleave(2, -1), self.Fconv.weight[:, 0, 0].T.contiguous()
            pairs = self.get_parameter("Fconv.bias").addcmul(doubled[:, :-1], taps[0]).addcmul_(doubled[:, 1:], taps[1])
        else:
            pairs = normed.unfold(1, 2, 1).flatten(2)
        weight, bias = (self.get_parameter(f"{path}_linear.{name}") for name in ("weight", "bias"))
        first, second = linear(to_v(pairs).mul_(memory(to_u(pairs))), weight.mT.flatten(1).T, None).chunk(2, -1)
        shares = F.pad(first + bias, (0, 0, 0, 1))
        shares[:, -1] = bias
        shares[:, 1:] += second
        return shares


class DenseBlock(nn.Module):
    """Convolutions that look ever further back in time, each of which reads the outputs of all before it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        for layer in range(1, DENSE_LAYERS + 1):
            step = 2 ** (layer - 1)
            self.add_module(f"conv{layer}", nn.Conv2d(layer * width, width, (2, 3), 1, (step, 1), (step, 1)))
            self.add_module(f"norm{layer}", _instance_norm(width))
            self.add_module(f"prelu{layer}", nn.PReLU(width))
            self.add_module(f"fsmn{layer}", nn.ModuleDict({"fsmn": FSMN(width, order=5)}))

    def forward(self, maps: Tensor) -> Tensor:
        earlier: list[Tensor] = []
        for layer in range(1, DENSE_LAYERS + 1):
            layers: list[Any] = [self.get_submodule(f"{name}{layer}") for name in ("conv", "norm", "prelu", "fsmn")]
            conv, norm, prelu, memory = layers
            earlier.insert(0, maps)
            # A sum over the inputs spares joining them. The norm would remove the bias.
            parts = zip(earlier, conv.weight.chunk(layer, 1), strict=True)
            total = reduce(Tensor.add_, (F.conv2d(*part, None, 1, conv.padding, conv.dilation) for part in parts))
            maps = _as_maps(by_rows(memory["fsmn"], _as_grid(prelu(norm(total[:, :, : maps.shape[2]])))))
        return maps


class Decoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense_block = DenseBlock(width)
        self.sub_pixel = nn.ModuleDict({"conv": nn.Conv2d(width, 2 * width, (1, 3), padding=(0, 1))})

    def widened(self, maps: Tensor) -> Tensor:
        """With twice the bins."""
        grid = _as_grid(self.sub_pixel["conv"](self.dense_block(maps)))
        return _as_maps(grid.reshape(len(grid), -1, maps.shape[1]))


class MaskDecoder(Decoder):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.conv_1, self.norm, self.prelu = nn.Conv2d(width, 1, (1, 2)), _instance_norm(1), nn.PReLU()
        self.final_conv, self.prelu_out = nn.Conv2d(1, 1, 1), nn.PReLU(BINS, -0.25)

    def forward(self, maps: Tensor) -> Tensor:
        return self.prelu_out(self.final_conv(self.prelu(self.norm(self.conv_1(self.widened(maps)))))[0, 0])


class ComplexDecoder(Decoder):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.norm, self.prelu, self.conv = _instance_norm(width), nn.PReLU(width), nn.Conv2d(width, 2, (1, 2))

    def forward(self, maps: Tensor) -> Tensor:
        return self.conv(self.prelu(self.norm(self.widened(maps))))


def _instance_norm(width: int) -> nn.Module:
    """As a GroupNorm, which has the same tensors and leaves the channels last."""
    return nn.GroupNorm(width, width)


def _unit(conv: nn.Conv2d) -> nn.Module:
    return nn.Sequential(conv, _instance_norm(conv.out_channels), nn.PReLU(conv.out_channels))


def _raised(spectrum: Tensor, exponent: float) -> Tensor:
    return torch.polar(spectrum.abs() ** exponent, spectrum.angle())


def _as_maps(grid: Tensor) -> Tensor:
    """(frames, bins, channels) as (1, channels, frames, bins), in the same memory."""
    return grid.contiguous()[None].permute(0, 3, 1, 2)


def _as_grid(maps: Tensor) -> Tensor:
    return maps[0].permute(1, 2, 0).contiguous()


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


class FastLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def add_neighbours(x: Tensor, taps: Tensor) -> Tensor:
    """x plus its depthwise convolution along (rows, length, channels)."""
    kernel = taps.reshape(len(taps), 1, 1, -1).clone()
    reach = kernel.shape[-1] // 2
    kernel[..., reach] += 1
    return F.conv2d(x[:, None].permute(0, 3, 1, 2), kernel, padding=(0, reach), groups=len(taps))[:, :, 0].mT


class FSMN(nn.Module):
    """A feed-forward sequential memory: each position sees `order` - 1 neighbours on either side."""

    def __init__(self, width: int, order: int) -> None:
        super().__init__()
        self.linear, self.project = FastLinear(width, width), FastLinear(width, width, bias=False)
        self.conv1 = nn.Conv2d(width, width, (2 * order - 1, 1), groups=width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x + add_neighbours(self.project(self.linear(x).relu_()), self.conv1.weight)


class ConvProjection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        taps = nn.ModuleDict({"conv": nn.Conv1d(outputs, outputs, CONVOLUTION_TAPS, groups=outputs, bias=False)})
        nested = nn.ModuleDict({"sequential": nn.ModuleDict({"1": taps})})
        self.mdl = nn.ModuleDict({"0": nn.LayerNorm(inputs), "1": FastLinear(inputs, outputs), "3": nested})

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


class ChannelBinNorm(nn.Module):
    """Over the channels of (frames, bins, channels), and over the bins too if there are `bins`."""

    def __init__(self, width: int, bins: int = 1) -> None:
        super().__init__()
        self.gamma, self.beta = (nn.Parameter(torch.full((1, width, 1, bins), value)) for value in (1.0, 0.0))

    def forward(self, x: Tensor) -> Tensor:
        gamma, beta = (values[0, :, 0].T.squeeze(0) for values in (self.gamma, self.beta))
        return F.layer_norm(x, gamma.shape, gamma, beta)


class FrameProjection(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, bins: int) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, 1), nn.PReLU(), ChannelBinNorm(outputs, bins))

    def forward(self, x: Tensor) -> Tensor:
        return self[2](self[1](F.linear(x, self.get_parameter("0.weight").flatten(1), self.get_parameter("0.bias"))))
