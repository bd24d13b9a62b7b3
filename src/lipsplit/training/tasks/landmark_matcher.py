"""Training AV-CLIP on landmarks, with so much augmentation that one speaker is enough."""

from functools import partial
from typing import Any

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from lipsplit.checkpoints.backbones import pretrained_avclip
from lipsplit.data.datasets.lip_batches import LipBatch, read_lip_batch
from lipsplit.data.datasets.talking_faces import TalkingClip
from lipsplit.losses.infonce import symmetric_infonce
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches
from lipsplit.training.contrastive import ContrastiveTask, Embedded, share_right
from lipsplit.training.face_data import talking_clips
from lipsplit.training.settings import LoaderSettings, Seconds, TaskSettings
from lipsplit.types import FRAME_RATE


class LandmarkDataSettings(LoaderSettings):
    segment_seconds: Seconds
    edge_frames: NonNegativeInt
    augment: float = Field(ge=0, le=1)
    validation_passes: PositiveInt


class LandmarkMatcherSettings(TaskSettings):
    data: LandmarkDataSettings
    frozen_audio: bool = False


class LandmarkMatcherTask(ContrastiveTask):
    """Trains an AV-CLIP whose video encoder reads landmarks."""

    score, schema = "one_face_accuracy", LandmarkMatcherSettings
    settings: LandmarkMatcherSettings

    def new_model(self) -> tuple[dict[str, Any], nn.Module]:
        model = self.settings.model
        return pretrained_avclip(model) if model.get("architecture") == "avclip" else super().new_model()

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data = self.settings.data
        if self.settings.frozen_audio:
            self.model.audio.requires_grad_(False)
        training, validation = talking_clips(data, data.corpus(), progress, by_speaker=False)
        self.trained_on = [clip.source for clip in training]

        def batches(clips: list[TalkingClip], passes: int) -> Batches:
            make = partial(read_lip_batch, clips, round(data.segment_seconds * FRAME_RATE), data.augment)
            return Batches(make, len(clips), passes)

        return batches(training, data.passes), batches(validation, data.validation_passes)

    def embed(self, batch: LipBatch) -> Embedded:
        video, audio = self.model.embed_video(batch.faces, batch.seen), self.model.embed_audio(batch.waves, batch.heard)
        return Embedded(video, audio, batch.seen)

    def losses(self, batch: LipBatch) -> dict[str, Tensor]:
        # Convolutions can tell how far a frame is from the ends of a crop, which would give the answer away.
        edge = self.settings.data.edge_frames
        video, audio, valid = (tensor[:, edge : tensor.shape[1] - edge] for tensor in self.embed(batch))
        return {"loss": symmetric_infonce(video, audio, valid, self.sharpness)}

    def rivals(self, audio: Tensor) -> Tensor:
        """Another clip's voice, moved in time, as read sentences all start at about the same moment."""
        return torch.roll(audio, (1, audio.shape[1] // 3), (0, 1))

    def accuracies(self, margins: Tensor, seen: Tensor) -> dict[str, float]:
        return {"one_face_accuracy": share_right(margins[seen])}
