"""Training AV-CLIP to tell whether a voice and a face move together."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from lipsplit.data.draws import Draws
from lipsplit.data.lip_batches import LipBatch, lip_batch
from lipsplit.data.talking_faces import TrackedClips, list_videos, tracked_clips
from lipsplit.losses.infonce import symmetric_infonce
from lipsplit.models.avclip import AVClip
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches
from lipsplit.training.calibration import fit_calibration
from lipsplit.training.task import Task, hold_out
from lipsplit.types import FRAME_RATE


class AVClipTask(Task):
    """The best weights are those that assign best. The loss can also be lowered by learning where in a clip one is."""

    role = "matcher"
    model: AVClip

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, root = self.config.data, Path(self.config.data.root).expanduser()
        clips = tracked_clips(list_videos(root, data.subsets, data.how_to_get), Path(data.cache), progress)
        training, validation = hold_out(clips.files, data.validation_share, root)

        def batches(files: list[Path], seed: int, passes: int) -> Batches:
            make = partial(_batch, TrackedClips(files), round(data.segment_seconds * FRAME_RATE), data.augment)
            return Batches(make, len(files), data.batch_size, seed, passes)

        return batches(training, self.config.seed, data.passes), batches(validation, 0, data.validation_passes)

    def training_step(self, batch: LipBatch) -> Tensor:
        loss, _, _ = self._forward(batch)
        self.log("train/loss", loss, batch_size=len(batch.waves))
        return loss

    def on_validation_start(self) -> None:
        self._similarities: list[Tensor] = []

    def validation_step(self, batch: LipBatch, _: int) -> None:
        loss, video, audio = self._forward(batch)
        self.log("val/loss", loss, batch_size=len(batch.waves), sync_dist=True)
        video = video * batch.seen[..., None]
        # The wrong voice is another clip's, moved in time, as read sentences all start at about the same moment.
        wrong = audio.roll((1, audio.shape[1] // 3), (0, 1))
        own, other = ((video * voices).sum((1, 2)) for voices in (audio, wrong))
        self._similarities.append(torch.stack([own, other, batch.seen.sum(1)]))

    def on_validation_epoch_end(self) -> None:
        own, other, frames = torch.cat(self._similarities, 1).cpu()
        accuracy = (own > other)[frames > 0].float().mean().item()
        matching = torch.arange(2 * len(own)) < len(own)
        self.model.calibration.copy_(fit_calibration(torch.cat([own, other]), frames.repeat(2), matching))
        self.log("val/assignment_accuracy", accuracy, sync_dist=True)
        self.keep_if_best(accuracy)

    def _forward(self, batch: LipBatch) -> tuple[Tensor, Tensor, Tensor]:
        video, audio = self.model.embed_video(batch.faces, batch.seen), self.model.embed_audio(batch.waves, batch.heard)
        # Encoders can tell how far a frame is from the ends of a crop, which would give the answer away.
        edge = self.config.data.edge_frames
        scored = slice(edge, video.shape[1] - edge)
        loss = symmetric_infonce(video[:, scored], audio[:, scored], batch.seen[:, scored], self.model.sharpness)
        return loss, video, audio


def _batch(clips: TrackedClips, frames: int, augment: bool, chosen: Sequence[int], draws: Draws) -> LipBatch:
    return lip_batch([clips[index] for index in chosen], frames, draws, augment)
