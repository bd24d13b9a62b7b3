"""TF-GridNet (Wang et al., 2023), with the tensor names of ESPnet's `TFGridNetV2`.

Features stay (batch, frames, bins, channels) throughout, so that norms and 1x1 convolutions need no copies.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import in_pieces, linear
from lipsplit.models.layers import checkpointed, inverse_stft
from lipsplit.types import SAMPLE_RATE

WINDOW_EXPONENTS = {"hann": 1.0, "sqrt_hann": 0.5}
FP16_LSTM_DEVICES = {"cuda"}  # Under autocast, cuDNN runs an LSTM in fp16 even where bf16 was asked for.


class TFGridNet(nn.Module):
    """Separates (batch, samples) into (batch, sources, samples). The defaults are SFA's.

    In the paper's letters, `blocks` is B, `channels` D, `hidden` H, `kernel` I, `stride` J, `heads` L
    and `query_channels` E. `recompute` turns on gradient checkpointing, a block at a time.

    For ESPnet's checkpoints: `version` 1 pads and groups positions as its first TF-GridNet does, and a network that
    was trained at another `sample_rate` is given, and gives, resampled sound.
    """

    window: Tensor

    def __init__(
        self,
        fft_size: int = 256,
        hop: int = 128,
        window: str = "sqrt_hann",
        blocks: int = 6,
        channels: int = 128,
        hidden: int = 256,
        kernel: int = 1,
        stride: int = 1,
        heads: int = 4,
        query_channels: int = 8,
        sources: int = 2,
        recompute: bool = False,
        version: int = 2,
        sample_rate: int = SAMPLE_RATE,
    ) -> None:
        super().__init__()
        if window not in WINDOW_EXPONENTS:
            raise ValueError(f"window must be one of {', '.join(WINDOW_EXPONENTS)}, not {window!r}")
        self.fft_size, self.hop, self.sources, self.recompute = fft_size, hop, sources, recompute
        self.sample_rate = sample_rate
        self.register_buffer("window", torch.hann_window(fft_size) ** WINDOW_EXPONENTS[window], persistent=False)
        bins = fft_size // 2 + 1
        self.conv = nn.Sequential(nn.Conv2d(2, channels, 3, padding=1), nn.GroupNorm(1, channels))
        self.blocks = nn.ModuleList(
            GridBlock(bins, channels, hidden, kernel, stride, heads, query_channels, version) for _ in range(blocks)
        )
        self.deconv = nn.ConvTranspose2d(channels, 2 * sources, 3, padding=1)

    def forward(self, mixture: Tensor) -> Tensor:
        if self.sample_rate == SAMPLE_RATE:
            return self._separate(mixture)
        from torchaudio.functional import resample

        with torch.autocast(mixture.device.type, enabled=False):
            resampled = resample(mixture.float(), SAMPLE_RATE, self.sample_rate)
        sources = self._separate(resampled)
        with torch.autocast(mixture.device.type, enabled=False):
            return resample(sources, self.sample_rate, SAMPLE_RATE)[..., : mixture.shape[1]]

    def _separate(self, mixture: Tensor) -> Tensor:
        batch, samples = mixture.shape
        # The STFT's reflected padding needs more than half a window.
        mixture = F.pad(mixture.float(), (0, max(self.fft_size - samples, 0)))
        scale = mixture.std(-1, keepdim=True)
        spectrum = torch.stft(
            mixture / scale.clamp_min(1e-12), self.fft_size, self.hop, window=self.window, return_complex=True
        )
        # With both ends in fp32 the residual stream is too, which halves what mixed precision costs in quality.
        with torch.autocast(mixture.device.type, enabled=False):
            features = self.conv(torch.view_as_real(spectrum).permute(0, 3, 2, 1))
        features = features.permute(0, 2, 3, 1)  # (batch, frames, bins, channels)
        for block in self.blocks:
            features = checkpointed(block, features, self.recompute and self.training)
        with torch.autocast(mixture.device.type, enabled=False):
            parts = self.deconv(features.permute(0, 3, 1, 2)).reshape(batch * self.sources, 2, -1, spectrum.shape[1])
        waves = inverse_stft(parts[:, 0].mT, parts[:, 1].mT, self.hop, self.window, mixture.shape[1])
        return waves.view(batch, self.sources, -1)[..., :samples] * scale[..., None]

    def compile(self, *arguments: Any, **options: Any) -> None:
        """Compiles the blocks alone, which then share one trace. The LSTMs stay with their library."""
        for block in self.blocks:
            block.compile(*arguments, **options)


class GridBlock(nn.Module):
    """Three residual steps: an LSTM along frequency, one along time, and attention over time."""

    def __init__(
        self,
        bins: int,
        channels: int,
        hidden: int,
        kernel: int,
        stride: int,
        heads: int,
        query_channels: int,
        version: int,
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.heads = kernel, stride, heads
        self.lead = 0 if version == 1 else kernel - stride  # Zeros before each axis.
        self.groups_positions = version != 1 and kernel == stride

        def recurrence() -> tuple[nn.Module, nn.LSTM, nn.Module]:
            lstm = nn.LSTM(kernel * channels, hidden, bidirectional=True)
            if self.groups_positions:
                return nn.LayerNorm(channels), lstm, nn.Linear(2 * hidden, kernel * channels)
            return nn.LayerNorm(channels), lstm, nn.ConvTranspose1d(2 * hidden, channels, kernel, stride)

        def projection(width: int) -> tuple[nn.Module, nn.Module]:
            return PointwiseConv(channels, heads * width), HeadNorm(heads, width, bins)

        self.intra_norm, self.intra_rnn, self.intra_linear = recurrence()
        self.inter_norm, self.inter_rnn, self.inter_linear = recurrence()
        self.attn_conv_Q, self.attn_norm_Q = projection(query_channels)
        self.attn_conv_K, self.attn_norm_K = projection(query_channels)
        self.attn_conv_V, self.attn_norm_V = projection(channels // heads)
        self.attn_concat_proj = nn.Sequential(PointwiseConv(channels, channels), nn.PReLU(), FrameNorm(channels, bins))

    def forward(self, features: Tensor) -> Tensor:
        _, frames, bins, _ = features.shape
        lead = self.lead
        padding = (0, 0, lead, self._tail(bins), lead, self._tail(frames))
        x = self._recur(F.pad(features, padding), self.intra_norm, self.intra_rnn, self.intra_linear)
        x = self._recur(x, self.inter_norm, self.inter_rnn, self.inter_linear)
        x = x[:, lead : lead + frames, lead : lead + bins].contiguous()
        return x + self._attend(x)

    def _tail(self, length: int) -> int:
        """Zeros after an axis: as many as before it, and enough to complete a step."""
        missing = self.kernel - length - 2 * self.lead
        return self.lead + (missing % self.stride if self.lead else max(missing, missing % self.stride))

    def _recur(self, x: Tensor, norm: nn.Module, lstm: nn.LSTM, output: Any) -> Tensor:
        """Runs along the positions of (batch, rows, positions, channels), and gives those two axes exchanged."""
        results = []
        for piece in in_pieces(x, 4 * lstm.hidden_size // self.stride, recurrent=True):
            rows = norm(piece).flatten(0, 1)
            if self.groups_positions:
                steps = rows.reshape(rows.shape[0], -1, self.kernel * x.shape[-1])
                update = linear(_run_lstm(lstm, steps), output.weight, output.bias).transpose(0, 1)
            else:
                steps = rows.unfold(1, self.kernel, self.stride).flatten(2)
                update = output(_run_lstm(lstm, steps).permute(1, 2, 0)).mT
            results.append((piece + update.reshape(piece.shape)).transpose(1, 2))
        return torch.cat(results, 2)

    def _attend(self, x: Tensor) -> Tensor:
        query = self.attn_norm_Q(self.attn_conv_Q(x))
        key = self.attn_norm_K(self.attn_conv_K(x))
        value = self.attn_norm_V(self.attn_conv_V(x))
        # Queries are narrower than values, which the fused CPU kernel does not take.
        attended = torch.softmax(query * query.shape[-1] ** -0.5 @ key.mT, -1) @ value
        by_bin = attended.unflatten(-1, (x.shape[2], -1)).permute(0, 2, 3, 1, 4)
        return self.attn_concat_proj(by_bin.reshape(x.shape))


def _run_lstm(lstm: nn.LSTM, steps: Tensor) -> Tensor:
    """(sequences, steps, inputs) to (steps, sequences, 2 x hidden)."""
    steps, device = steps.transpose(0, 1), steps.device.type
    # bf16 training has no loss scaling, without which small gradients vanish in fp16.
    if lstm.training and device in FP16_LSTM_DEVICES and torch.get_autocast_dtype(device) == torch.bfloat16:
        with torch.autocast(device, enabled=False):
            return lstm(steps.float())[0]
    return lstm(steps)[0]


class PointwiseConv(nn.Conv2d):
    """A 1x1 convolution over the last axis."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.flatten(1), self.bias)


class FrameNorm(nn.Module):
    """Normalises each frame over (bins, channels)."""

    def __init__(self, channels: int, bins: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(1, channels, 1, bins))
        self.beta = nn.Parameter(torch.zeros(1, channels, 1, bins))

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-2:], self.gamma[0, :, 0].T, self.beta[0, :, 0].T)


class HeadNorm(nn.Module):
    """Splits the channels into heads, then activates and normalises each: (batch, heads, frames, bins x width)."""

    def __init__(self, heads: int, width: int, bins: int) -> None:
        super().__init__()
        self.act = nn.PReLU(heads)
        self.gamma = nn.Parameter(torch.ones(1, heads, width, 1, bins))
        self.beta = nn.Parameter(torch.zeros(1, heads, width, 1, bins))

    def forward(self, x: Tensor) -> Tensor:
        x = self.act(x.unflatten(-1, (self.gamma.shape[1], -1)).permute(0, 3, 1, 2, 4).flatten(3))
        gamma, beta = (tensor.permute(0, 1, 3, 4, 2).flatten(3) for tensor in (self.gamma, self.beta))
        return torch.addcmul(beta, F.layer_norm(x, x.shape[-1:]), gamma)
