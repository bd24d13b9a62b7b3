"""Training the small voice embedding, by naming the training voices with a margin."""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from omegaconf import DictConfig
from torch import Tensor, nn

from lipsplit.data.speakers import DecodedSpeech, decoded_speakers, list_speakers
from lipsplit.data.voice_batches import SPEEDS, VoiceBatch, voice_batch
from lipsplit.errors import ConfigError
from lipsplit.models.voiceprint import Voiceprint
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches
from lipsplit.training.calibration import fit_calibration
from lipsplit.training.task import Task, hold_out
from lipsplit.types import FRAME_RATE, SAMPLE_RATE

ENROLLED_CROPS = 3


class VoiceprintTask(Task):
    """Validation is on speakers that training never hears."""

    role = "voiceprint"
    model: Voiceprint

    def __init__(self, config: DictConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        self.voices = nn.Parameter(0.1 * torch.randn(self.training_batches.items, config.model.width))

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, root = self.config.data, Path(self.config.data.root).expanduser()
        speakers = decoded_speakers(list(list_speakers(root, data.how_to_get).values()), Path(data.cache), progress)
        training, validation = hold_out(speakers, data.validation_share, root)

        def batches(chosen: list[DecodedSpeech], seed: int, passes: int) -> Batches:
            make = partial(voice_batch, chosen, round(data.segment_seconds * SAMPLE_RATE))
            return Batches(make, len(chosen) * len(SPEEDS), data.batch_size, seed, passes)

        return batches(training, self.config.seed, data.passes), batches(validation, 0, data.validation_passes)

    def training_step(self, batch: VoiceBatch) -> Tensor:
        cosines = self._embed(batch) @ F.normalize(self.voices).T
        margins = self.config.loss.margin * F.one_hot(batch.voices, len(self.voices))
        loss = F.cross_entropy(self.config.loss.scale * (cosines - margins), batch.voices)
        self.log("train/loss", loss, batch_size=len(batch.voices))
        return loss

    def on_validation_start(self) -> None:
        self._heard: dict[int, list[Tensor]] = {}

    def validation_step(self, batch: VoiceBatch, _: int) -> None:
        for voice, embedding in zip(batch.voices.tolist(), self._embed(batch).cpu(), strict=True):
            self._heard.setdefault(voice, []).append(embedding)

    def on_validation_epoch_end(self) -> None:
        heard = [torch.stack(crops) for crops in self._heard.values() if len(crops) > ENROLLED_CROPS]
        if len(heard) < 2:
            raise ConfigError(
                f"validation must hear each voice over {ENROLLED_CROPS} times; raise data.validation_passes"
            )
        prints = F.normalize(torch.stack([crops[:ENROLLED_CROPS].sum(0) for crops in heard]))
        own, other = (
            torch.cat([crops[ENROLLED_CROPS:] @ voice for crops, voice in zip(heard, against, strict=True)])
            for against in (prints, prints.roll(1, 0))
        )
        frames = self.config.data.segment_seconds * FRAME_RATE
        cosines, matching = torch.cat([own, other]), torch.arange(2 * len(own)) < len(own)
        self.model.calibration.copy_(fit_calibration(frames * cosines, torch.full_like(cosines, frames), matching))
        accuracy = ((cosines > self.model.calibration[1].item()) == matching).float().mean().item()
        self.log("val/accuracy", accuracy, sync_dist=True)
        self.keep_if_best(accuracy)

    def _embed(self, batch: VoiceBatch) -> Tensor:
        return F.normalize(self.model(batch.waves).sum(1))
