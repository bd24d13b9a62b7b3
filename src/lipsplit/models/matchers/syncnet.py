"""SyncNet (Chung and Zisserman, 2016), with the tensor names of its `syncnet_v2.model`."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.frontends.htk_mfcc import MFCC
from lipsplit.models.frontends.mel import COLUMNS_PER_FRAME
from lipsplit.types import SAMPLES_PER_FRAME

# Upstream's square is 1.4 times its detector's box, which is about 1.3 times the box of the landmarks and sits higher.
FACE_CROP = {"size": 224, "scale": 1.8, "drop": 0.12, "smoothing_frames": 13, "colour": True}


class SyncNet(nn.Module):
    """Embeds five frames of a face, and the sound of those five, so that they are close if they are in sync.

    Attributes:
        crop: The arguments of the `LipCrop` that makes its pictures.
        unit_length: Whether embeddings are normalised, as they are after contrastive fine-tuning.
    """

    window_frames = 5

    def __init__(self, width: int = 32, unit_length: bool = False, crop: Mapping[str, Any] = FACE_CROP) -> None:
        """Every layer's width is a multiple of `width`."""
        super().__init__()
        self.unit_length, self.crop, self.mfcc = unit_length, dict(crop), MFCC()
        self.netcnnaud = nn.Sequential(
            *_unit(nn.Conv2d(1, 2 * width, 3, padding=1)),
            nn.Identity(),
            *_unit(nn.Conv2d(2 * width, 6 * width, 3, padding=1)),
            nn.MaxPool2d(3, (1, 2)),
            *_unit(nn.Conv2d(6 * width, 12 * width, 3, padding=1)),
            *_unit(nn.Conv2d(12 * width, 8 * width, 3, padding=1)),
            *_unit(nn.Conv2d(8 * width, 8 * width, 3, padding=1)),
            nn.MaxPool2d(3, 2),
            *_unit(nn.Conv2d(8 * width, 16 * width, (5, 4))),
        )
        self.netcnnlip = nn.Sequential(
            *_unit(FramesConv(3, 3 * width, (self.window_frames, 7, 7), stride=2)),
            nn.MaxPool2d(3, 2),
            *_unit(FramesConv(3 * width, 8 * width, (1, 5, 5), stride=2, padding=1)),
            nn.MaxPool2d(3, 2, 1),
            *(layer for _ in range(3) for layer in _unit(FramesConv(8 * width, 8 * width, (1, 3, 3), padding=1))),
            nn.MaxPool2d(3, 2),
            *_unit(FramesConv(8 * width, 16 * width, (1, 6, 6))),
        )
        self.netfcaud, self.netfclip = _head(16 * width), _head(16 * width)

    def audio_features(self, waves: Tensor) -> Tensor:
        """The MFCCs that `encode_audio` takes, of (batch, 640 x frames) samples."""
        return self.mfcc(F.pad(waves, (0, self.window_frames * SAMPLES_PER_FRAME)))

    def windows(self, features: Tensor) -> Tensor:
        """The cepstra of the window that begins at each video frame, (batch, starts, 13, 20)."""
        return features.unfold(1, self.window_frames * COLUMNS_PER_FRAME, COLUMNS_PER_FRAME)

    def encode_audio(self, features: Tensor, starts: Tensor) -> Tensor:
        """Embeddings (batch, windows, embedding) of the windows that begin at the frames `starts`."""
        windows = self.windows(features)[:, starts]
        return self.embed_cepstra(windows.flatten(0, 1)[:, None]).unflatten(0, windows.shape[:2])

    def encode_video(self, windows: Tensor) -> Tensor:
        """Embeddings (windows, embedding) of RGB bytes (windows, 5, 224, 224, 3)."""
        return self.embed_pixels(windows.flip(-1).permute(0, 4, 1, 2, 3))

    def agreement(self, audio: Tensor, video: Tensor) -> Tensor:
        return -torch.linalg.vector_norm(audio - video, dim=-1)

    def embed_cepstra(self, cepstra: Tensor) -> Tensor:
        """The audio network, on (batch, 1, 13, 20)."""
        return self._finished(self.netfcaud(self.netcnnaud(cepstra).flatten(1)))

    def embed_pixels(self, pixels: Tensor) -> Tensor:
        """The video network, on (batch, 3, 5, 224, 224) in BGR order, from 0 to 255."""
        maps = pixels.flatten(1, 2).contiguous(memory_format=torch.channels_last).float()
        return self._finished(self.netfclip(self.netcnnlip(maps).flatten(1)))

    def _finished(self, embeddings: Tensor) -> Tensor:
        return F.normalize(embeddings.float(), dim=-1) if self.unit_length else embeddings


class FramesConv(nn.Conv3d):
    """A 3-D convolution as deep as its input, run as the much faster 2-D one on frames that are stacked as channels."""

    def forward(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps, self.weight.flatten(1, 2), self.bias, self.stride[1:], self.padding[1:])


def _unit(conv: nn.Conv2d | nn.Conv3d) -> list[nn.Module]:
    return [conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU(inplace=True)]


def _head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, 2 * width))
