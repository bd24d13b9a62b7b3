"""Training the separator that ships in the package, on scenes that are made on the training device."""

from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from lipsplit.data.augment.rng import Rng
from lipsplit.data.augment.scenes import Scenes
from lipsplit.data.corpora.speakers import audio_files, decoded_speakers, list_speakers
from lipsplit.data.datasets.dry_pairs import DryPair, DryPairs
from lipsplit.data.datasets.separation_examples import SeparationBatch
from lipsplit.errors import ConfigError, InputError
from lipsplit.losses.log_error import log_error
from lipsplit.models.registry import load_model
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches
from lipsplit.training.separation_data import speech_of
from lipsplit.training.task import Rows, Task, data_root, hold_out
from lipsplit.training.tasks.separator import gains, show_separation
from lipsplit.types import SAMPLE_RATE, Sound

VALIDATION_BATCH = 4


class StarterTask(Task):
    """Validation is on scenes of the same kind, with speakers that this run never trains on."""

    role, score = "separator", "snr"

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, root = self.config.data, data_root(self.config.data)
        if data.corpus != "speakers":
            raise ConfigError("this experiment mixes a folder of speakers; use data=speakers")
        self.scenes = Scenes(**self.config.scenes)
        speakers, noise_files = list_speakers(root, data.how_to_get), self._noise_files()
        cache = Path(data.cache).expanduser() / "speech"
        noises = decoded_speakers([[file] for file in noise_files], cache, progress, data.workers, data.skip_bad)
        speech = [source.sound for source in speech_of(data, speakers, progress)]
        samples, voiceprint = round(data.segment_seconds * SAMPLE_RATE), load_model(data.voiceprint, "voiceprint")[0]

        def pairs(chosen: list[Sound], most: int | None) -> DryPairs:
            lengths = self.scenes.dry_samples(samples), samples
            return DryPairs(
                chosen, [noise for noise in noises if len(noise)], lengths, data.alike_share, voiceprint, most
            )

        training, validation = hold_out(speech, data.validation_share, root)
        validated = Batches.of(pairs(validation, data.validation_items), size=VALIDATION_BATCH)
        return Batches.of(pairs(training, None), passes=data.passes), validated

    def losses(self, batch: DryPair) -> dict[str, Tensor]:
        mixtures, references, _, _ = self._scenes(batch)
        return {"loss": log_error(self.model(mixtures), references, mixtures).mean()}

    def measure(self, batch: DryPair) -> Rows:
        """`snr` is the loss with its sign changed. SI-SNR is only for items with two voices."""
        scenes = self._scenes(batch)
        estimates, both = self.model(scenes.mixtures), scenes.references.any(-1).all(-1)
        snr = -log_error(estimates, scenes.references, scenes.mixtures).nan_to_num(torch.inf)
        return {"snr": snr} | {name: values[both] for name, values in gains(estimates, scenes).items()}

    def illustrate(self, batch: DryPair, writer: SummaryWriter, number: int, step: int) -> None:
        mixture = self._scenes(batch).mixtures[:1]
        show_separation(mixture[0], self.model(mixture)[0], writer, number, step)

    def _scenes(self, batch: DryPair) -> SeparationBatch:
        device, (count, samples) = batch.speech.device, batch.noise.shape
        draws = Rng(*torch.as_tensor(batch.seed).tolist(), device=device)
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            mixtures, references = self.scenes(batch.speech, batch.noise, draws)
        return SeparationBatch(mixtures, references, torch.full((count,), samples, device=device), [])

    def _noise_files(self) -> list[Path]:
        if self.config.data.noise is None:
            return []
        if not (files := audio_files(folder := Path(str(self.config.data.noise)).expanduser())):
            raise InputError(
                f"{folder.absolute()}: no recordings of noise here. Pass data.noise=FOLDER, such as MUSAN's noise "
                "(https://www.openslr.org/17), or data.noise=null for synthetic hiss alone"
            )
        return files
