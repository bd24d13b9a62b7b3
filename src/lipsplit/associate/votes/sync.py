"""The votes of SyncNet and StableSyncNet: how well a few frames of a face's pixels go with those of a stream."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor

from lipsplit.associate.votes.base import Evidence
from lipsplit.errors import ConfigError
from lipsplit.faces.aligned import aligned_lower_faces
from lipsplit.faces.crop import LipCrop
from lipsplit.models.matchers.stable_syncnet import StableSyncNet
from lipsplit.models.matchers.syncnet import SyncNet
from lipsplit.types import SAMPLES_PER_FRAME, Clip, FaceTrack, Floats

WINDOWS_AT_ONCE = {"cpu": 8, "cuda": 64}


@dataclass(frozen=True)
class SyncScorer:
    """A window starts every `step_frames`, and a frame's value is the mean of those that hold it.

    Only windows that show the face throughout count, so a face that has none abstains.
    """

    model: SyncNet | StableSyncNet
    step_frames: int = 1
    needs_voices: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.step_frames not in range(1, self.model.window_frames + 1):
            raise ConfigError(f"step_frames must be from 1 to {self.model.window_frames}, not {self.step_frames}")

    @torch.inference_mode()
    def score(self, clip: Clip, streams: Floats) -> Evidence:
        length = self.model.window_frames
        sums = np.zeros((len(streams), len(clip.faces), 1, clip.frames), np.float32)
        counts, weights = np.zeros(sums.shape[1:], np.float32), np.zeros(sums.shape[1:], np.float32)
        if clip.frames < length:
            return Evidence(sums, weights)
        starts = np.union1d(np.arange(0, clip.frames - length, self.step_frames), [clip.frames - length])
        heard = self._hear(streams, clip.frames, starts)
        for index, track in enumerate(clip.faces):
            face = track.span(clip.start, clip.start + clip.frames)
            pictures, shown = self._crop(face)
            if whole := np.flatnonzero(sliding_window_view(shown, length)[starts].all(1)).tolist():
                agreement = self.model.agreement(heard[:, whole], self._see(pictures, starts[whole])).cpu().numpy()
                for offset in range(length):
                    sums[:, index, 0, starts[whole] + offset] += agreement
                    counts[index, 0, starts[whole] + offset] += 1
                weights[index, 0] = face.quality * (counts[index, 0] > 0)
        return Evidence(sums / counts.clip(1), weights)

    @property
    def _device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def _crop(self) -> Callable[[FaceTrack], tuple[NDArray[np.uint8], NDArray[np.bool_]]]:
        return LipCrop(**self.model.crop) if isinstance(self.model, SyncNet) else aligned_lower_faces

    def _hear(self, streams: Floats, frames: int, starts: NDArray) -> Tensor:
        waves = F.pad(torch.tensor(streams, device=self._device), (0, frames * SAMPLES_PER_FRAME - streams.shape[1]))
        columns = self.model.audio_features(waves)
        return torch.cat([self.model.encode_audio(columns, some) for some in self._in_batches(starts)], 1)

    def _see(self, pictures: NDArray[np.uint8], starts: NDArray) -> Tensor:
        frames, offsets = torch.from_numpy(pictures), torch.arange(self.model.window_frames)
        windows = (frames[some[:, None] + offsets].to(self._device) for some in self._in_batches(starts))
        return torch.cat([self.model.encode_video(batch) for batch in windows])

    def _in_batches(self, starts: NDArray) -> tuple[Tensor, ...]:
        return torch.from_numpy(starts).split(WINDOWS_AT_ONCE.get(self._device.type, 8))
