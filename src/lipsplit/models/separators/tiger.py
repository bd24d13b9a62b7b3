"""TIGER (Xu et al., 2025), with the tensor names of its authors' checkpoints.

Features are (batch, rows, positions, channels) throughout: frames by bands for the frequency path, and bands by frames
for the frame path. Bands of one width go through their layers together.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import in_pieces, is_eager_cpu, linear
from lipsplit.models.layers import checkpointed, inverse_stft
from lipsplit.types import SAMPLE_RATE

BANDS = ((25, 40), (100, 10), (250, 8), (500, 8))  # Width in Hz, and how many. One more band takes the rest.
KERNEL, DROPOUT, GLOBAL_NORM_EPS = 5, 0.1, 1e-8
CHANNEL_NORM_EPS = 1e-5


class Tiger(nn.Module):
    """Separates (batch, samples) into (batch, sources, samples), which add up to the mixture.

    The defaults are TIGER's; DAVE's TIGER-M has `channels` 256, `hidden` 512 and `repeats` 12. `recompute` turns on
    gradient checkpointing, a path at a time.
    """

    window: Tensor

    def __init__(
        self,
        channels: int = 128,
        hidden: int = 256,
        repeats: int = 8,
        depth: int = 5,
        fft_size: int = 640,
        hop: int = 160,
        heads: int = 4,
        query_channels: int = 4,
        sources: int = 2,
        recompute: bool = True,
    ) -> None:
        super().__init__()
        widths = band_widths(fft_size)
        if min(widths) < 1 or not 0 < hop <= fft_size // 2:
            raise ValueError("fft_size must be 640 or more, for the 25 Hz bands, and hop at most half of it")
        if min(heads, sources, repeats) < 1 or channels % heads or channels % sources or depth < 3:
            raise ValueError("heads and sources must divide channels, repeats must be 1 or more, and depth 3 or more")
        self.fft_size, self.hop, self.sources = fft_size, hop, sources
        self.groups = [(width, len(list(same))) for width, same in groupby(widths)]
        self.register_buffer("window", torch.hann_window(fft_size), persistent=False)
        self.BN = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(1, 2 * width), nn.Conv1d(2 * width, channels, 1)) for width in widths
        )
        self.separator = Repeats(channels, hidden, repeats, depth, heads, query_channels, recompute)
        self.mask = nn.ModuleList(
            nn.Sequential(nn.PReLU(), nn.Conv1d(channels, 4 * sources * width, 1, groups=sources)) for width in widths
        )

    def forward(self, mixture: Tensor) -> Tensor:
        batch, samples = mixture.shape
        # The STFT's reflected padding needs more than half a window.
        mixture = F.pad(mixture.float(), (0, max(self.fft_size - samples, 0)))
        spectrum = torch.view_as_real(
            torch.stft(mixture, self.fft_size, self.hop, window=self.window, return_complex=True)
        )
        with torch.autocast(mixture.device.type, enabled=False):
            features = self._embed(spectrum)
        features = self.separator(features)
        with torch.autocast(mixture.device.type, enabled=False):
            real, imaginary = self._masks(features.float())
        # The complex product with the masks, in real numbers so that it exports: (batch, sources, bins, frames).
        a, b = spectrum[:, None].unbind(-1)
        real, imaginary = a * real - b * imaginary, a * imaginary + b * real
        waves = inverse_stft(real.flatten(0, 1), imaginary.flatten(0, 1), self.hop, self.window, mixture.shape[1])
        return waves.view(batch, self.sources, -1)[..., :samples]

    def compile(self, *arguments: Any, **options: Any) -> None:
        """Compiles the two paths alone: they hold nearly all the work, and are then traced once, not once a repeat."""
        for path in (self.separator.freq_path, self.separator.frame_path):
            path.compile(*arguments, **options)

    def _embed(self, spectrum: Tensor) -> Tensor:
        """(batch, bins, frames, 2) to (batch, frames, bands, channels)."""
        parts = []
        by_group = spectrum.split([width * count for width, count in self.groups], 1)
        for bins, layers in zip(by_group, self._by_group(self.BN), strict=True):
            x = bins.unflatten(1, (len(layers), -1)).permute(0, 1, 3, 4, 2).flatten(3)  # (batch, bands, frames, 2w)
            x = x - x.mean((2, 3), keepdim=True)
            x = x * (x.square().mean((2, 3), keepdim=True) + torch.finfo(torch.float32).eps).rsqrt()
            x = x * _stacked(layers, "0.weight")[:, None] + _stacked(layers, "0.bias")[:, None]
            x = x @ _stacked(layers, "1.weight")[..., 0].mT + _stacked(layers, "1.bias")[:, None]
            parts.append(x.transpose(1, 2))
        return torch.cat(parts, 2)

    def _masks(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Real and imaginary parts, each (batch, sources, bins, frames). Over the sources they add up to 1 and 0."""
        parts = []
        by_group = features.split([count for _, count in self.groups], 2)
        for x, layers in zip(by_group, self._by_group(self.mask), strict=True):
            x = F.prelu(x.transpose(1, 2), _stacked(layers, "0.weight")[:, 0])
            weight = _stacked(layers, "1.weight")[..., 0].unflatten(1, (self.sources, -1))
            x = (weight @ x.unflatten(3, (self.sources, -1)).permute(0, 1, 3, 4, 2)).flatten(2, 3)
            # (batch, bands, value or gate, real or imaginary, sources, bins of the band, frames)
            value, gate = (x + _stacked(layers, "1.bias")[..., None]).unflatten(2, (2, 2, self.sources, -1)).unbind(2)
            parts.append((value * gate.sigmoid()).permute(2, 0, 3, 1, 4, 5).flatten(3, 4))
        masks = torch.cat(parts, 3)
        real, imaginary = (masks - masks.mean(2, keepdim=True)).unbind(0)
        return real + 1 / self.sources, imaginary

    def _by_group(self, layers: nn.ModuleList) -> list[list[nn.Module]]:
        remaining = iter(layers)
        return [[next(remaining) for _ in range(count)] for _, count in self.groups]


class Repeats(nn.Module):
    """One block, run again and again with the same weights."""

    def __init__(
        self, channels: int, hidden: int, repeats: int, depth: int, heads: int, query_channels: int, recompute: bool
    ) -> None:
        super().__init__()
        self.repeats = repeats
        self.freq_path = AxisPath(channels, hidden, depth, heads, query_channels, recompute)
        self.frame_path = AxisPath(channels, hidden, depth, heads, query_channels, recompute)
        self.concat_block = nn.Sequential(nn.Conv2d(channels, channels, 1, groups=channels), nn.PReLU())
        self.concat_block.requires_grad_(repeats > 1)

    def forward(self, first: Tensor) -> Tensor:
        x = first
        scale, shift, slope = (parameter.flatten() for parameter in self.concat_block.parameters())
        for repeat in range(self.repeats):
            if repeat:
                x = F.prelu(torch.addcmul(shift, first + x, scale), slope)
            x = self.frame_path(self.freq_path(x))
        return x


class AxisPath(nn.Sequential):
    """Works along the positions, and gives its result with rows and positions exchanged, ready for the other path."""

    def __init__(
        self, channels: int, hidden: int, depth: int, heads: int, query_channels: int, recompute: bool
    ) -> None:
        super().__init__(
            UConv(channels, hidden, depth), AxisAttention(channels, heads, query_channels), ChannelNorm(channels)
        )
        self.hidden, self.recompute = hidden, recompute

    def forward(self, x: Tensor) -> Tensor:
        # Inside what is compiled: from outside, the second run can pick the other path's graph (pytorch#166926).
        return checkpointed(self._compute, x, self.recompute and self.training)

    def _compute(self, x: Tensor) -> Tensor:
        uconv, attention, norm = cast(tuple[UConv, AxisAttention, ChannelNorm], self)
        pieces = in_pieces(x, self.hidden)
        convolved = [uconv(piece.flatten(0, 1)).view(piece.shape) for piece in pieces]
        weights = attention.weights(convolved)
        results = [norm(attention(rows, weights)) + piece for rows, piece in zip(convolved, pieces, strict=True)]
        return torch.cat([result.transpose(1, 2) for result in results], 2)


def band_widths(fft_size: int) -> list[int]:
    """In bins."""
    bins = fft_size // 2 + 1
    widths = [2 * hertz * bins // SAMPLE_RATE for hertz, count in BANDS for _ in range(count)]
    return [*widths, bins - sum(widths)]


def _stacked(layers: list[nn.Module], name: str) -> Tensor:
    return torch.stack([layer.get_parameter(name) for layer in layers])


class UConv(nn.Module):
    """A multi-scale convolution on (sequences, positions, channels), which halves the length `depth` - 1 times.

    Its layers see that as channels-last images of one row, (sequences, channels, 1, positions), which takes no copy.
    """

    def __init__(self, channels: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.proj_1x1 = ConvNorm(Pointwise(channels, hidden), nn.PReLU())
        self.spp_dw = nn.ModuleList(ConvNorm(Depthwise(hidden, KERNEL, 2 if level else 1)) for level in range(depth))
        self.globalatt = GlobalMix(hidden)
        self.loc_glo_fus = nn.ModuleList(GatedFusion(hidden, 1) for _ in range(depth))
        self.last_layer = nn.ModuleList(GatedFusion(hidden, KERNEL) for _ in range(depth - 1))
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


class GatedFusion(nn.Module):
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
        self.conv, self.norm, self.act = conv, nn.GroupNorm(1, conv.out_channels, GLOBAL_NORM_EPS), act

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


class AxisAttention(nn.Module):
    """Attention over the positions of (batch, rows, positions, channels), with the rows folded into the features."""

    def __init__(self, channels: int, heads: int, query_channels: int) -> None:
        super().__init__()
        self.Queries, self.Keys, self.Values = (
            nn.ModuleList(HeadProjection(channels, width) for _ in range(heads))
            for width in (query_channels, query_channels, channels // heads)
        )
        self.attn_concat_proj = HeadProjection(channels, channels)

    def weights(self, pieces: Sequence[Tensor]) -> Tensor:
        """The attention weights (batch, heads, positions, positions), from all the rows, which may come in pieces."""
        weight, bias, slope, gamma, beta = _stacked_heads([*self.Queries, *self.Keys])
        x = torch.cat([linear(piece, weight.view(-1, piece.shape[3]), bias.flatten()) for piece in pieces], 1)
        # A norm over so few channels is much quicker as plain arithmetic, with the channels in front.
        x = F.prelu(x.flatten(1, 2).mT.contiguous().unflatten(1, bias.shape), slope[:, 0]).float()
        x = x - x.mean(2, keepdim=True)
        x = torch.addcmul(
            beta[..., None], x * (x.square().mean(2, keepdim=True) + CHANNEL_NORM_EPS).rsqrt(), gamma[..., None]
        )
        query, key = x.unflatten(3, (-1, pieces[0].shape[2])).flatten(2, 3).chunk(2, 1)
        return torch.softmax(query.mT @ key * query.shape[2] ** -0.5, -1)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        """Any of the rows, attended to and added to themselves."""
        weight, bias, slope, gamma, beta = _stacked_heads(self.Values)
        values = linear(x, weight.view(-1, x.shape[3]), bias.flatten()).unflatten(3, bias.shape)
        values = F.prelu(values.permute(0, 3, 2, 1, 4).contiguous(), slope[:, 0])
        values = F.layer_norm(values, values.shape[-1:], eps=CHANNEL_NORM_EPS)
        attended = (weights @ values.flatten(3)).view(values.shape).permute(0, 3, 2, 1, 4).flatten(3)
        # Each position's weights add up to one, so the values' scale and shift can wait until the heads are joined.
        return self.attn_concat_proj(torch.addcmul(beta.flatten(), attended, gamma.flatten())) + x


class HeadProjection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.act, self.norm = nn.Conv2d(inputs, outputs, 1), nn.PReLU(), ChannelNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.act(linear(x, self.conv.weight.flatten(1), self.conv.bias)))


class ChannelNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(1, channels, 1, 1))
        self.beta = nn.Parameter(torch.zeros(1, channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.gamma.flatten(), self.beta.flatten(), CHANNEL_NORM_EPS)


def _stacked_heads(heads: Iterable[nn.Module]) -> list[Tensor]:
    """The heads' weights, biases, slopes, gammas and betas, each as (heads, values)."""
    kinds = zip(*(head.parameters() for head in heads), strict=True)
    return [torch.stack([parameter.flatten() for parameter in kind]) for kind in kinds]
