"""Fine-tuning SyncNet with AV-CLIP's trainer: each window must pick out its own moment, as in Perfect Match."""

from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from lipsplit.checkpoints import load_model
from lipsplit.data.datasets.av_examples import AVBatch
from lipsplit.faces.crop import LipCrop
from lipsplit.models.matchers.syncnet import FACE_CROP
from lipsplit.models.registry import build_model
from lipsplit.training.contrastive import Embedded
from lipsplit.training.tasks.avclip import AVClipSettings, AVClipTask


class SyncNetSettings(AVClipSettings):
    temperature: PositiveFloat


class SyncNetTask(AVClipTask):
    """Fine-tunes the published SyncNet, on AV-CLIP's data."""

    role, schema = "syncnet", SyncNetSettings
    settings: SyncNetSettings

    @property
    def crop(self) -> LipCrop:
        return LipCrop(**self.model.crop)

    @property
    def sharpness(self) -> float:
        return 1 / self.settings.temperature

    def new_model(self) -> tuple[dict[str, Any], nn.Module]:
        start = load_model(str(self.settings.model["pretrained"]), self.role, setting="model.pretrained=").checkpoint
        self.parent = start
        description = {"crop": FACE_CROP} | start.model | {"unit_length": True}
        model = build_model(description, self.role)
        model.load_state_dict(start.tensors)
        return description, model

    def calibrate(self, slope_and_threshold: Tensor) -> None:
        """That is left to the run that fits every vote's scale."""

    def embed(self, batch: AVBatch) -> Embedded:
        """A frame stands for the window that begins with it."""
        length, device = self.model.window_frames, batch.frames.device
        places = torch.arange(max(int(batch.frames.max()) - length + 1, 2), device=device)
        rows = torch.arange(len(batch.frames), device=device)[:, None]
        windows = batch.video_start[:, None, None] + places[:, None] + torch.arange(length, device=device)
        windows = windows.clamp_max(batch.seen.shape[1] - 1)
        valid = batch.seen[rows[..., None], windows].all(-1) & (places + length <= batch.frames[:, None])
        # BatchNorm must not learn from padding, but it needs two windows even where none is valid.
        row, place = (valid | (valid.sum() < 2)).nonzero(as_tuple=True)
        seen = self.model.encode_video(batch.video[row[:, None], windows[row, place]])
        cepstra = self.model.windows(self.model.audio_features(batch.audio))
        starts = (batch.audio_start[row] + place).clamp_max(cepstra.shape[1] - 1)
        heard = self.model.embed_cepstra(cepstra[row, starts, None])
        video, audio = (x.new_zeros(*valid.shape, x.shape[1]).index_put((row, place), x) for x in (seen, heard))
        return Embedded(video, audio, valid)
