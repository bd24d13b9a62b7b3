"""Distilling a trained AV-CLIP's audio encoder into a light one, on speech that needs no video."""

from functools import partial
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lipsplit.checkpoints import Loaded, load_model
from lipsplit.data.augment.sound import sample_at
from lipsplit.data.datasets.separation_examples import sound_of
from lipsplit.data.datasets.speech_batches import SpeechBatch, speech_batch
from lipsplit.errors import model_hint
from lipsplit.models.matchers.avclip import AVClip
from lipsplit.models.registry import build_model
from lipsplit.progress import Progress
from lipsplit.timeline import equal_spans
from lipsplit.training.batches import Batches
from lipsplit.training.separation_data import speech_by_speaker, utterances_of
from lipsplit.training.settings import LoaderSettings, Seconds, TaskSettings
from lipsplit.training.task import Rows, Task
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, Sound, frame_count, padded_span

FRAMES_AT_ONCE = 60 * FRAME_RATE


class DistillationDataSettings(LoaderSettings):
    segment_seconds: Seconds
    validation_passes: PositiveInt


class DistillationSettings(TaskSettings):
    teacher: str
    data: DistillationDataSettings


class DistillationTask(Task):
    """The student hears degraded speech, and must give the embeddings that the teacher gives the clean speech.

    It keeps the teacher's video encoder, so the result is an AV-CLIP like any other.
    """

    role, score, schema = "matcher", "cosine", DistillationSettings
    settings: DistillationSettings
    model: AVClip

    def new_model(self) -> tuple[dict[str, Any], nn.Module]:
        teacher = self.parent = self._teacher().checkpoint
        description = self.settings.model | {"video": teacher.model["video"]}
        model = build_model(description, self.role)
        inherited = {key: tensor for key, tensor in teacher.tensors.items() if not key.startswith("audio.")}
        model.load_state_dict(model.state_dict() | inherited)
        return description, model

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, corpus = self.settings.data, self.settings.data.corpus()
        self.model.requires_grad_(False).audio.requires_grad_(True)
        speakers = speech_by_speaker(data, corpus, progress)
        self.trained_on = utterances_of(corpus, speakers[0])
        training, validation = (list(map(sound_of, side)) for side in speakers)
        self._sounds, frames = training + validation, round(data.segment_seconds * FRAME_RATE)
        return (
            Batches(partial(speech_batch, training, 0, frames), len(training), data.passes),
            Batches(partial(speech_batch, validation, len(training), frames), len(validation), data.validation_passes),
        )

    def prepare(self, device: torch.device, rank: int, ranks: int, progress: Progress) -> None:
        """The teacher costs several times what the student does, so it hears everything just once."""
        teacher, self._targets = self._teacher().model.to(device), list[Tensor]()
        for done, sound in enumerate(self._sounds, 1):
            with self.trainer.precision_plugin.forward_context():
                self._targets.append(_embed(teacher, sound))
            progress("Embedding the speech with the teacher", done, len(self._sounds))

    def losses(self, batch: SpeechBatch) -> dict[str, Tensor]:
        return {"loss": 1 - self.measure(batch)["cosine"].mean()}

    def measure(self, batch: SpeechBatch) -> Rows:
        targets = [
            sample_at(self._targets[recording].T[None], positions[None])[0].T
            for recording, positions in zip(batch.recordings.tolist(), batch.positions, strict=True)
        ]
        valid = torch.ones_like(batch.positions, dtype=torch.bool)
        embedded, wanted = (
            self.model.embed_audio(batch.waves, valid),
            self.model.normalised(torch.stack(targets), valid),
        )
        return {"cosine": (embedded * wanted).sum(-1).mean(1)}

    def _teacher(self) -> Loaded:
        with model_hint("Train experiment=avclip_teacher first, or name another matcher with teacher=RUN"):
            return load_model(self.settings.teacher, self.role, allow_imports=self.settings.allow_imports)


@torch.no_grad()
def _embed(teacher: AVClip, sound: Sound) -> Tensor:
    """(frames, width)."""
    device, parts = teacher.calibration.device, []
    for start, stop in equal_spans(frame_count(len(sound)), FRAMES_AT_ONCE):
        samples = (stop - start) * SAMPLES_PER_FRAME
        wave = padded_span(sound[start * SAMPLES_PER_FRAME : stop * SAMPLES_PER_FRAME], 0, samples)
        valid = torch.ones(1, stop - start, dtype=torch.bool, device=device)
        parts.append(teacher.embed_audio(torch.tensor(wave, device=device)[None], valid)[0])
    return torch.cat(parts)
