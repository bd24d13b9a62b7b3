"""TIGER (Xu et al., 2025), with the tensor names of its authors' checkpoints.

Features are (batch, rows, positions, channels) throughout: frames by bands for the frequency path, and bands by frames
for the frame path. Bands of one width go through their layers together.
"""

from itertools import groupby
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import in_pieces
from lipsplit.models.separators.checkpointing import run_layer
from lipsplit.models.separators.tiger_attention import AxisAttention, ChannelNorm
from lipsplit.models.separators.tiger_uconv import UConv
from lipsplit.types import SAMPLE_RATE

BANDS = ((25, 40), (100, 10), (250, 8), (500, 8))  # Width in Hz, and how many. One more band takes the rest.


class Tiger(nn.Module):
    """Separates (batch, samples) into (batch, sources, samples), which add up to the mixture.

    The defaults are TIGER's; DAVE's TIGER-M has `channels` 256, `hidden` 512 and `repeats` 12. With `recompute`,
    training keeps only each path's input and computes the path again for its gradient.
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
        a, b = spectrum[:, None].unbind(-1)
        spectra = torch.complex((a * real - b * imaginary).flatten(0, 1), (a * imaginary + b * real).flatten(0, 1))
        waves = torch.istft(spectra, self.fft_size, self.hop, window=self.window, length=mixture.shape[1])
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
            x = bins.unflatten(1, (len(layers), -1)).permute(0, 1, 3, 4, 2).flatten(3)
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
        self.repeats, self.recompute = repeats, recompute
        self.freq_path = AxisPath(channels, hidden, depth, heads, query_channels)
        self.frame_path = AxisPath(channels, hidden, depth, heads, query_channels)
        self.concat_block = nn.Sequential(nn.Conv2d(channels, channels, 1, groups=channels), nn.PReLU())
        self.concat_block.requires_grad_(repeats > 1)

    def forward(self, first: Tensor) -> Tensor:
        x = first
        scale, shift, slope = (parameter.flatten() for parameter in self.concat_block.parameters())
        for repeat in range(self.repeats):
            if repeat:
                x = F.prelu(torch.addcmul(shift, first + x, scale), slope)
            for path in (self.freq_path, self.frame_path):
                x = run_layer(path, x, self.recompute)
        return x


class AxisPath(nn.Sequential):
    """Works along the positions, and gives its result with rows and positions exchanged, ready for the other path."""

    def __init__(self, channels: int, hidden: int, depth: int, heads: int, query_channels: int) -> None:
        super().__init__(
            UConv(channels, hidden, depth), AxisAttention(channels, heads, query_channels), ChannelNorm(channels)
        )
        self.hidden = hidden

    def forward(self, x: Tensor) -> Tensor:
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
