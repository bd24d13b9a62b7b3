"""Training the light AV-CLIP on landmarks, with so much augmentation that one speaker is enough."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.data.corpora.face_corpora import list_videos
from lipsplit.data.datasets.lip_batches import LipBatch, lip_batch
from lipsplit.data.datasets.talking_faces import TalkingClip, tracked_clips
from lipsplit.losses.infonce import symmetric_infonce
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches
from lipsplit.training.contrastive import ContrastiveTask, Embedded, share_right
from lipsplit.training.task import data_root, hold_out
from lipsplit.types import FRAME_RATE


class LandmarkMatcherTask(ContrastiveTask):
    score = "one_face_accuracy"

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, root = self.config.data, data_root(self.config.data)
        videos = list_videos(data.corpus, root, data.get("subsets"), data.get("how_to_get"))
        clips = tracked_clips(videos, Path(data.cache).expanduser() / "faces", progress, data.workers, data.skip_bad)
        training, validation = hold_out(clips, data.validation_share, root)

        def batches(chosen: list[TalkingClip], passes: int) -> Batches:
            make = partial(_batch, chosen, round(data.segment_seconds * FRAME_RATE), data.augment)
            return Batches(make, len(chosen), passes)

        return batches(training, data.passes), batches(validation, data.validation_passes)

    def embed(self, batch: LipBatch) -> Embedded:
        video, audio = self.model.embed_video(batch.faces, batch.seen), self.model.embed_audio(batch.waves, batch.heard)
        return Embedded(video, audio, batch.seen)

    def losses(self, batch: LipBatch) -> dict[str, Tensor]:
        # Convolutions can tell how far a frame is from the ends of a crop, which would give the answer away.
        edge = self.config.data.edge_frames
        video, audio, valid = (tensor[:, edge : tensor.shape[1] - edge] for tensor in self.embed(batch))
        return {"loss": symmetric_infonce(video, audio, valid, self.sharpness)}

    def rivals(self, audio: Tensor) -> Tensor:
        """Another clip's voice, moved in time, as read sentences all start at about the same moment."""
        return torch.roll(audio, (1, audio.shape[1] // 3), (0, 1))

    def accuracies(self, margins: Tensor, seen: Tensor) -> dict[str, float]:
        return {"one_face_accuracy": share_right(margins[seen])}


def _batch(
    clips: Sequence[TalkingClip], frames: int, augment: bool, chosen: Sequence[int], draws: Sequence[Rng]
) -> LipBatch:
    return lip_batch([clips[index].read() for index in chosen], frames, draws[0], augment)
