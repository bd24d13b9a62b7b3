"""Training any pair of encoders to tell whether a voice and a face move together."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from lipsplit.losses.infonce import infonce_per_clip, symmetric_infonce
from lipsplit.training.calibration import fit_calibration
from lipsplit.training.task import Rows, Task

PICTURE_SIDE = 300


class Embedded(NamedTuple):
    """`video` and `audio` are (batch, frames, width), of unit length, and `valid` is (batch, frames)."""

    video: Tensor
    audio: Tensor
    valid: Tensor


class ContrastiveTask(Task):
    """A task with SFA's symmetric InfoNCE loss, for which a subclass defines `read_data` and `embed`.

    In validation, rows 2i and 2i + 1 are two people talking at once.
    The best weights are those that assign best, as the loss can also be lowered by learning where in a clip one is.
    """

    role, score = "matcher", "assignment_accuracy"
    model: (
        Any  # With `sharpness` and `calibration` as AV-CLIP has them, unless `sharpness` and `calibrate` are replaced.
    )

    def embed(self, batch: Any) -> Embedded:
        raise NotImplementedError

    @property
    def sharpness(self) -> Tensor | float:
        """One over the temperature."""
        return self.model.sharpness

    def calibrate(self, slope_and_threshold: Tensor) -> None:
        self.model.calibration.copy_(slope_and_threshold)

    def rivals(self, audio: Tensor) -> Tensor:
        """For each face, a voice that is not its own."""
        return audio.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)

    def losses(self, batch: Any) -> dict[str, Tensor]:
        return {"loss": symmetric_infonce(*self.embed(batch), self.sharpness)}

    def measure(self, batch: Any) -> Rows:
        video, audio, valid = self.embed(batch)
        frames, rivals = valid.sum(1), self.rivals(audio)
        own, other = ((video * valid[..., None] * voices).sum((1, 2)) for voices in (audio, rivals))
        return {
            "own": own,
            "other": other,
            "frames": frames,
            "loss": infonce_per_clip(video, audio, valid, self.sharpness),
            # Below the loss by chance, this shows that something other than the speech gives the answer away.
            "loss_with_wrong_voice": infonce_per_clip(video, rivals, valid, self.sharpness),
            "loss_by_chance": 2 * frames.log(),
        }

    def summarise(self, rows: Rows) -> dict[str, float]:
        own, other, frames = rows["own"], rows["other"], rows["frames"]
        matching = torch.arange(2 * len(own)) < len(own)
        if (own + other).isfinite().all():
            self.calibrate(fit_calibration(torch.cat([own, other]), frames.repeat(2), matching))
        losses = super().summarise({name: values[frames > 0] for name, values in rows.items() if "loss" in name})
        return self.accuracies((own - other) / frames.clamp_min(1), frames > 0) | losses

    def accuracies(self, margins: Tensor, seen: Tensor) -> dict[str, float]:
        """With both faces, as in SFA's equation 8, and with each face alone."""
        both = share_right(margins.view(-1, 2).sum(1)[seen.view(-1, 2).any(1)])
        return {"assignment_accuracy": both, "one_face_accuracy": share_right(margins[seen])}

    def illustrate(self, batch: Any, writer: SummaryWriter, number: int, step: int) -> None:
        """Frames of the face run down, and those of its voice across. A good model draws the diagonal."""
        video, audio, valid = (tensor[0] for tensor in self.embed(batch))
        if valid.any():
            cosines = video[valid].float() @ audio[valid].float().T
            picture = (cosines - cosines.min()).float() / (cosines.max() - cosines.min()).clamp_min(1e-8)
            zoom = max(PICTURE_SIDE // len(picture), 1)
            picture = picture.nan_to_num(0).repeat_interleave(zoom, 0).repeat_interleave(zoom, 1)
            writer.add_image(f"example{number + 1}/similarity", picture, step, dataformats="HW")


def share_right(margins: Tensor) -> float:
    """A tie is half right."""
    return torch.where(margins.isnan(), torch.nan, (margins.sign() + 1) / 2).mean().item()
