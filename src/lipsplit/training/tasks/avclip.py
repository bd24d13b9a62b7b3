"""Training SFA's AV-CLIP, whose backbones see a whole piece and whose heads see a crop of it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from omegaconf import DictConfig
from torch import Tensor, nn

from lipsplit.associate.votes.lip_inputs import crop_of
from lipsplit.checkpoints import load_model
from lipsplit.checkpoints.backbones import pretrained_avclip
from lipsplit.data.datasets.av_examples import AVBatch, PieceCrops, PiecePairs, PieceReader, stack_rows
from lipsplit.errors import ConfigError, model_hint
from lipsplit.faces.crop import LipCrop
from lipsplit.models.matchers.pretrained_encoder import PretrainedEncoder
from lipsplit.progress import Progress, no_progress
from lipsplit.training import feature_cache
from lipsplit.training.batches import Batches
from lipsplit.training.contrastive import ContrastiveTask, Embedded
from lipsplit.training.face_data import FaceDataSettings, read_face_data, separated_voices
from lipsplit.training.settings import TaskSettings, read_settings
from lipsplit.types import FRAME_RATE, Floats

Encoder = Callable[[Tensor, Tensor], Tensor]  # From inputs and their valid frames to (batch, frames, width).


class AVClipSettings(TaskSettings):
    data: FaceDataSettings


class AVClipTask(ContrastiveTask):
    """Trains AV-CLIP on single talking faces, or on mixtures that have a video of each speaker."""

    schema: ClassVar[type[AVClipSettings]] = AVClipSettings
    settings: AVClipSettings

    def __init__(
        self, config: DictConfig, progress: Progress = no_progress, resumed: Mapping[str, Any] | None = None
    ) -> None:
        # A missing corpus is reported before a gigabyte of weights is fetched.
        self.corpus = read_settings(self.schema, config, strict=False).data.corpus()
        super().__init__(config, progress, resumed)

    @property
    def crop(self) -> LipCrop | None:
        return crop_of(self.model.video)

    def new_model(self) -> tuple[dict[str, Any], nn.Module]:
        model = self.settings.model
        return pretrained_avclip(model) if model.get("architecture") == "avclip" else super().new_model()

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, crop = self.settings.data, self.crop
        if data.degrade_probability and (data.features or crop is None):
            raise ConfigError(
                "data.degrade_probability degrades pixels, so it needs a pixel encoder and data.features=null"
            )
        self.faces = read_face_data(data, self.corpus, progress)
        self.trained_on = self.faces.trained_on
        self.reader = PieceReader(crop, data.features)
        self.separated: dict[Path | None, Floats] = {}
        frames = round(data.segment_seconds * FRAME_RATE)
        crops = PieceCrops(self.faces.pieces, self.reader, frames, data.degrade_probability, data.shuffle_audio)
        heard = replace(self.reader, cache=None, voices=self.separated) if self.faces.mixtures else self.reader
        return (
            Batches.of(crops, stack_rows, data.passes),
            Batches.of(PiecePairs(self.faces.pairs, heard, frames), stack_rows, data.validation_passes, size=8),
        )

    def prepare(self, device: torch.device, rank: int, ranks: int, progress: Progress) -> None:
        data, pieces = self.settings.data, list(self.faces.pieces)
        if self.faces.mixtures:
            with model_hint(
                "Validation is on separated speech: train experiment=separator_remix first, "
                "or name a separator with data.separator=RUN"
            ):
                separator = load_model(data.separator, allow_imports=self.settings.allow_imports).model
            self.separated.update(separated_voices(self.faces, separator, device, progress))
        else:
            pieces += [piece for pair in self.faces.pairs for piece in pair]
        if folder := self.reader.cache:
            feature_cache.claim(folder, self.model, self.description)
            share, live = list(dict.fromkeys(pieces))[rank::ranks], replace(self.reader, cache=None)
            feature_cache.fill(folder, share, live, self.model, data.workers, progress)

    def embed(self, batch: AVBatch) -> Embedded:
        crops = embed_crops(self.model.audio, self.model.video, batch)
        if not getattr(self.model, "centre_frames", 0):  # They have unit length already.
            return crops
        inside = torch.arange(crops.valid.shape[1], device=crops.valid.device) < batch.frames[:, None]
        video, audio = self.model.normalised(crops.video, crops.valid), self.model.normalised(crops.audio, inside)
        return Embedded(video, audio, crops.valid)


def embed_crops(audio_encoder: Encoder, video_encoder: Encoder, batch: AVBatch) -> Embedded:
    places = torch.arange(int(batch.frames.max()), device=batch.frames.device)
    inside = places < batch.frames[:, None]
    audio, _ = _embed(audio_encoder, batch.audio, batch.heard, batch.audio_start[:, None] + places, inside)
    video, seen = _embed(video_encoder, batch.video, batch.seen, batch.video_start[:, None] + places, inside)
    return Embedded(video, audio, seen)


def _embed(encoder: Encoder, inputs: Tensor, valid: Tensor, places: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """The frames at `places`, and which of them are valid."""
    chosen = torch.arange(len(places), device=places.device)[:, None], places * inside
    if isinstance(encoder, PretrainedEncoder):
        # Cached features are (batch, frames, features), which neither sound nor pictures are.
        features = inputs.float() if inputs.ndim == 3 else encoder.extract(inputs, valid)
        embedded = encoder.head(features[chosen], valid[chosen] & inside)
    else:
        embedded = encoder(inputs, valid)[chosen]
    return F.normalize(embedded.float(), dim=-1), valid[chosen] & inside
