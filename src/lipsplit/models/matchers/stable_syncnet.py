"""LatentSync's StableSyncNet (Li et al., 2024), with the tensor names of its `stable_syncnet.pt`."""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.htk_mfcc import pre_emphasised
from lipsplit.models.frontends.slaney import slaney_filters
from lipsplit.types import SAMPLES_PER_FRAME

FFT_SIZE, HOP, BANDS, BAND_HZ = 800, 200, 80, (55, 7600)
WINDOW_MEL_FRAMES = 52
HEADS = 8
# Each stage's width, its stride down and across, and whether attention follows it.
type StageShape = tuple[int, tuple[int, int], bool]
AUDIO_STAGES: list[StageShape] = [
    (32, (2, 1), False),
    (64, (2, 2), False),
    (128, (2, 2), False),
    (256, (1, 1), True),
    (512, (2, 2), True),
    (1024, (2, 2), False),
    (2048, (2, 3), False),
]
VIDEO_STAGES: list[StageShape] = [
    (64, (1, 2), False),
    *((width, (2, 2), width in (512, 1024)) for width in (128, 256, 256, 512, 1024, 2048, 2048)),
]

group_norm = partial(nn.GroupNorm, eps=1e-6)


class StableSyncNet(nn.Module):
    """Embeds 16 frames of a face's lower half, and the sound of those 16, as unit vectors."""

    window_frames = 16
    window: Tensor
    filters: Tensor

    def __init__(self, widest: int = 2048, groups: int = 32) -> None:
        super().__init__()
        self.audio_encoder = SyncEncoder(1, AUDIO_STAGES, widest, groups)
        self.visual_encoder = SyncEncoder(3 * self.window_frames, VIDEO_STAGES, widest, groups)
        self.register_buffer("window", torch.hann_window(FFT_SIZE), persistent=False)
        self.register_buffer("filters", torch.from_numpy(slaney_filters(FFT_SIZE, BANDS, *BAND_HZ)), persistent=False)

    def encode_audio(self, features: Tensor, starts: Tensor) -> Tensor:
        """Embeddings (batch, windows, embedding) of the windows that begin at the frames `starts`."""
        windows = features.unfold(2, WINDOW_MEL_FRAMES, 1)[:, :, starts * SAMPLES_PER_FRAME // HOP].transpose(1, 2)
        return self.audio_encoder(windows.flatten(0, 1)[:, None]).unflatten(0, windows.shape[:2])

    def encode_video(self, windows: Tensor) -> Tensor:
        """Embeddings (windows, embedding) of RGB bytes (windows, 16, 128, 256, 3)."""
        stacked = windows.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2)
        return self.visual_encoder(stacked / 127.5 - 1)

    def agreement(self, audio: Tensor, video: Tensor) -> Tensor:
        return (audio * video).sum(-1)

    def audio_features(self, waves: Tensor) -> Tensor:
        """The log-mel spectrogram (batch, 80, time), from -4 to 4, of (batch, 640 x frames) samples."""
        emphasised = pre_emphasised(F.pad(waves, (0, HOP)))
        spectra = torch.stft(emphasised, FFT_SIZE, HOP, window=self.window, pad_mode="constant", return_complex=True)
        decibels = 20 * (self.filters @ spectra.abs()).clamp_min(1e-5).log10() - 20
        return (8 * (decibels + 100) / 100 - 4).clamp(-4, 4)


class SyncEncoder(nn.Module):
    def __init__(self, inputs: int, stages: Sequence[StageShape], widest: int, groups: int) -> None:
        super().__init__()
        width = min(stages[0][0], widest)
        self.conv_in, self.down_blocks = nn.Conv2d(inputs, width, 3, padding=1), nn.Sequential()
        for outputs, stride, attends in stages:
            self.down_blocks.append(ResidualStage(width, min(outputs, widest), stride, groups))
            width = min(outputs, widest)
            if attends:
                self.down_blocks.append(AttentionStage(width, groups))
        self.norm_out = group_norm(groups, width)
        self.to(memory_format=torch.channels_last)

    def forward(self, maps: Tensor) -> Tensor:
        return F.normalize(self.norm_out(self.down_blocks(self.conv_in(maps))).relu().flatten(1))


class ResidualStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int], groups: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = group_norm(groups, inputs), nn.Conv2d(inputs, outputs, 3, padding=1)
        self.norm2, self.conv2 = group_norm(groups, outputs), nn.Conv2d(outputs, outputs, 3, padding=1)
        self.conv_shortcut = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()
        self.downsample_conv = nn.Conv2d(outputs, outputs, 3, stride) if stride != (1, 1) else None
        self.padding = int(stride[1] == 1), 1, int(stride[0] == 1), 1

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.conv1(F.silu(self.norm1(maps), inplace=True))
        maps = self.conv2(F.silu(self.norm2(inner), inplace=True)).add_(self.conv_shortcut(maps))
        return self.downsample_conv(F.pad(maps, self.padding)) if self.downsample_conv else maps


class AttentionStage(nn.Module):
    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.norm1, self.norm2, self.norm3 = group_norm(groups, width), nn.LayerNorm(width), nn.LayerNorm(width)
        self.conv_in, self.conv_out = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.attn = nn.ModuleDict({name: nn.Linear(width, width) for name in ("to_q", "to_k", "to_v")})
        self.attn["to_out"] = nn.Sequential(nn.Linear(width, width))
        self.ff = nn.ModuleDict({"net": nn.Sequential(GatedGELU(width), nn.Identity(), nn.Linear(4 * width, width))})

    def forward(self, maps: Tensor) -> Tensor:
        tokens = self.conv_in(self.norm1(maps)).flatten(2).mT
        normed = self.norm2(tokens)
        query, key, value = (self.attn[f"to_{x}"](normed).unflatten(2, (HEADS, -1)).transpose(1, 2) for x in "qkv")
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.attn["to_out"](attended)
        tokens = tokens + self.ff["net"](self.norm3(tokens))
        return maps + self.conv_out(tokens.mT.unflatten(2, maps.shape[2:]))


class GatedGELU(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj = nn.Linear(width, 8 * width)

    def forward(self, tokens: Tensor) -> Tensor:
        values, gates = self.proj(tokens).chunk(2, -1)
        return values * F.gelu(gates)
