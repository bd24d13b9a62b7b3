"""Training the small voice embedding, by naming the training voices with a margin."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from omegaconf import DictConfig
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from lipsplit.data.datasets.separation_examples import sound_of
from lipsplit.data.datasets.voice_batches import SPEEDS, VoiceBatch, voice_batch
from lipsplit.data.records import Source
from lipsplit.errors import ConfigError
from lipsplit.models.speakers.voiceprint import Voiceprint
from lipsplit.progress import Progress, no_progress
from lipsplit.settings import Settings
from lipsplit.training.batches import Batches
from lipsplit.training.calibration import fit_calibration
from lipsplit.training.separation_data import speech_by_speaker, utterances_of
from lipsplit.training.settings import LoaderSettings, Seconds, TaskSettings
from lipsplit.training.task import Rows, Task
from lipsplit.types import FRAME_RATE, SAMPLE_RATE

ENROLLED_CROPS = 3


class VoiceDataSettings(LoaderSettings):
    segment_seconds: Seconds
    validation_passes: int = Field(gt=ENROLLED_CROPS)


class MarginSettings(Settings):
    margin: float
    scale: PositiveFloat


class VoiceprintSettings(TaskSettings):
    data: VoiceDataSettings
    loss: MarginSettings


class VoiceprintTask(Task):
    """Trains a speaker embedding with an additive-margin softmax. Validation is on other speakers."""

    role, score, schema = "voiceprint", "accuracy", VoiceprintSettings
    settings: VoiceprintSettings
    model: Voiceprint

    def __init__(
        self, config: DictConfig, progress: Progress = no_progress, resumed: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(config, progress, resumed)
        width = self.model.encoder.stack.exit.out_features
        self.voices = nn.Parameter(0.1 * torch.randn(self.training_batches.items, width))

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, corpus = self.settings.data, self.settings.data.corpus()
        training, validation = speech_by_speaker(data, corpus, progress)
        self.trained_on = utterances_of(corpus, training)

        def batches(speakers: list[Source], passes: int) -> Batches:
            sounds = list(map(sound_of, speakers))
            make = partial(voice_batch, sounds, round(data.segment_seconds * SAMPLE_RATE))
            return Batches(make, len(speakers) * len(SPEEDS), passes)

        return batches(training, data.passes), batches(validation, data.validation_passes)

    def losses(self, batch: VoiceBatch) -> dict[str, Tensor]:
        cosines = self._embed(batch) @ F.normalize(self.voices).T
        margins = self.settings.loss.margin * F.one_hot(batch.voices, len(self.voices))
        return {"loss": F.cross_entropy(self.settings.loss.scale * (cosines - margins), batch.voices)}

    def measure(self, batch: VoiceBatch) -> Rows:
        return {"voices": batch.voices, "embeddings": self._embed(batch)}

    def summarise(self, rows: Rows) -> dict[str, float]:
        heard = [rows["embeddings"][rows["voices"] == voice] for voice in rows["voices"].unique()]
        if len(heard := [crops for crops in heard if len(crops) > ENROLLED_CROPS]) < 2:
            raise ConfigError(
                f"validation must hear voices over {ENROLLED_CROPS} times; raise trainer.limit_val_batches"
            )
        prints = F.normalize(torch.stack([crops[:ENROLLED_CROPS].sum(0) for crops in heard]))
        own, other = (
            torch.cat([crops[ENROLLED_CROPS:] @ voice for crops, voice in zip(heard, against, strict=True)])
            for against in (prints, prints.roll(1, 0))
        )
        frames = self.settings.data.segment_seconds * FRAME_RATE
        cosines, matching = torch.cat([own, other]), torch.arange(2 * len(own)) < len(own)
        self.model.calibration.copy_(fit_calibration(frames * cosines, torch.full_like(cosines, frames), matching))
        return {"accuracy": ((cosines > self.model.calibration[1].item()) == matching).float().mean().item()}

    def _embed(self, batch: VoiceBatch) -> Tensor:
        return F.normalize(self.model(batch.waves).sum(1))
