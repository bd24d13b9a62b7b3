"""MossFormerGAN's generator (ClearerVoice's MossFormerGAN_SE_16K), with the tensor names of its checkpoint."""

import math
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import linear
from lipsplit.models.enhancers.mossformer import (
    ChannelGate,
    ConvProjection,
    FrameProjection,
    Memory,
    MossFormer,
    Norm,
    by_rows,
)

FFT_SIZE, HOP = 400, 100
BINS, HALVED_BINS = FFT_SIZE // 2 + 1, FFT_SIZE // 4 + 1
COMPRESSION = 0.3
HEADS, KEY_WIDTH = 4, math.ceil(512 / HALVED_BINS)
DENSE_LAYERS = 4


class MossFormerGAN(nn.Module):
    """Denoises one wave (samples,) of about unit power. For inference: it works in place and has no dropout."""

    window: Tensor

    def __init__(self, width: int = 64, blocks: int = 6) -> None:
        super().__init__()
        self.dense_encoder = nn.Sequential()
        self.dense_encoder.add_module("conv_1", _unit(nn.Conv2d(3, width, 1)))
        self.dense_encoder.add_module("dilated_dense", DenseBlock(width))
        self.dense_encoder.add_module("conv_2", _unit(nn.Conv2d(width, width, (1, 3), (1, 2), (0, 1))))
        self.blocks = nn.Sequential(*(Block(width) for _ in range(blocks)))
        self.mask_decoder, self.complex_decoder = MaskDecoder(width), ComplexDecoder(width)
        self.register_buffer("window", torch.hamming_window(FFT_SIZE), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        length = max(math.ceil(len(wave) / HOP) * HOP, FFT_SIZE)
        extended = wave.repeat(math.ceil(length / len(wave)))[:length]
        spectrum = torch.stft(extended, FFT_SIZE, HOP, window=self.window, return_complex=True).T
        cleaned = self.clean(_raised(spectrum, COMPRESSION))
        return torch.istft(_raised(cleaned, 1 / COMPRESSION).T, FFT_SIZE, HOP, window=self.window)[: len(wave)]

    def clean(self, spectrum: Tensor) -> Tensor:
        """The network alone, on a compressed complex (frames, bins)."""
        maps = self.dense_encoder(_as_maps(torch.stack([spectrum.abs(), spectrum.real, spectrum.imag], -1)))
        maps = _as_maps(self.blocks(_as_grid(maps)))
        return self.mask_decoder(maps) * spectrum + torch.complex(*self.complex_decoder(maps)[0])


class Block(nn.Module):
    """On (frames, bins, channels): along frequency, along time, and then attention between whole frames."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.Fconv = nn.Conv2d(width, 2 * width, (1, 2), groups=width)
        for path in ("intra", "inter"):
            layers = {
                "norm": Norm(width),
                "to_u": ConvProjection(2 * width, 2 * width),
                "to_v": ConvProjection(2 * width, 2 * width),
                "rnn": nn.Sequential(Memory(2 * width, order=20)),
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
            self.add_module(f"fsmn{layer}", nn.ModuleDict({"fsmn": Memory(width, order=5)}))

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
