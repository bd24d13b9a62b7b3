"""Training the small voice embedding, by naming the training voices with a margin."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from omegaconf import DictConfig
from torch import Tensor, nn

from lipsplit.data.augment.rng import Rng
from lipsplit.data.corpora.speakers import list_speakers
from lipsplit.data.datasets.voice_batches import SPEEDS, VoiceBatch, voice_batch
from lipsplit.errors import ConfigError
from lipsplit.models.speakers.voiceprint import Voiceprint
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches
from lipsplit.training.calibration import fit_calibration
from lipsplit.training.separation_data import speech_of
from lipsplit.training.task import Rows, Task, data_root, hold_out
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Sound

ENROLLED_CROPS = 3


class VoiceprintTask(Task):
    """Validation is on speakers that training never hears."""

    role, score = "voiceprint", "accuracy"
    model: Voiceprint

    def __init__(self, config: DictConfig, progress: Progress, resumed: Mapping[str, Any] | None = None) -> None:
        super().__init__(config, progress, resumed)
        width = self.model.encoder.stack.exit.out_features
        self.voices = nn.Parameter(0.1 * torch.randn(self.training_batches.items, width))

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, root = self.config.data, data_root(self.config.data)
        if data.validation_passes <= ENROLLED_CROPS:
            raise ConfigError(f"data.validation_passes must be over {ENROLLED_CROPS}, the crops that enrol a voice")
        speakers = [source.sound for source in speech_of(data, list_speakers(root, data.how_to_get), progress)]
        training, validation = hold_out(speakers, data.validation_share, root)

        def batches(chosen: list[Sound], passes: int) -> Batches:
            make = partial(_batch, chosen, round(data.segment_seconds * SAMPLE_RATE))
            return Batches(make, len(chosen) * len(SPEEDS), passes)

        return batches(training, data.passes), batches(validation, data.validation_passes)

    def losses(self, batch: VoiceBatch) -> dict[str, Tensor]:
        cosines = self._embed(batch) @ F.normalize(self.voices).T
        margins = self.config.loss.margin * F.one_hot(batch.voices, len(self.voices))
        return {"loss": F.cross_entropy(self.config.loss.scale * (cosines - margins), batch.voices)}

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
        frames = self.config.data.segment_seconds * FRAME_RATE
        cosines, matching = torch.cat([own, other]), torch.arange(2 * len(own)) < len(own)
        self.model.calibration.copy_(fit_calibration(frames * cosines, torch.full_like(cosines, frames), matching))
        return {"accuracy": ((cosines > self.model.calibration[1].item()) == matching).float().mean().item()}

    def _embed(self, batch: VoiceBatch) -> Tensor:
        return F.normalize(self.model(batch.waves).sum(1))


def _batch(speakers: Sequence[Sound], samples: int, voices: Sequence[int], draws: Sequence[Rng]) -> VoiceBatch:
    return voice_batch(speakers, samples, voices, draws[0])
