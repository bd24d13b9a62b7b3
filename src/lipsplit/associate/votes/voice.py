"""The voice's vote: whether a stream sounds like what is known of a person. It needs no picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.associate.votes.base import Calibration, Evidence
from lipsplit.models.speakers.voiceprint import Voiceprint
from lipsplit.types import FRAME_RATE, Clip, Floats

REACH_FRAMES = 15  # To either side, which makes the 1.2 s that the model is trained on.
ENOUGH_FRAMES = 4 * FRAME_RATE  # A shorter sample has less weight.
OWN_SPREAD = 0.25
MAX_EVIDENCE = 0.25  # Of cosine. People shout, laugh and whisper, so no sound is ever proof.


@dataclass(frozen=True)
class VoiceScorer:
    """The cosine between the speaker embedding around each frame and that of a person's sample."""

    model: Voiceprint
    needs_voices: ClassVar[bool] = True

    @property
    def calibration(self) -> Calibration:
        return Calibration(*self.model.calibration.tolist())

    @torch.inference_mode()
    def score(self, clip: Clip, streams: Floats) -> Evidence:
        values = np.zeros((len(streams), len(clip.faces), 1, clip.frames), np.float32)
        weights = np.zeros_like(values)
        heard, threshold = self._windows(streams), self.calibration.threshold
        for face, sample in enumerate(clip.voices):
            if sample is not None:
                windows = self._windows(sample[None])[0]
                # One microphone and one room make everyone in a recording sound more alike than the people that
                # the model was calibrated on, so a voice must also come near to how its owner usually sounds.
                bar = max(threshold, _cosines_with_rest(windows[None], windows)[0].median().item() - OWN_SPREAD)
                cosines, counts = _cosines_with_rest(heard, windows)
                values[:, face, 0] = (cosines - bar).clamp(-MAX_EVIDENCE, MAX_EVIDENCE).cpu() + threshold
                weights[:, face, 0] = (counts / ENOUGH_FRAMES).clamp_max(1).cpu()
        return Evidence(values, weights)

    @torch.inference_mode()
    def embed_speakers(self, samples: Sequence[Floats]) -> Floats:
        return F.normalize(torch.stack([self._windows(sample[None])[0].sum(0) for sample in samples])).cpu().numpy()

    def _windows(self, waves: Floats) -> Tensor:
        """(batch, frames, width): the speaker embedding around each frame."""
        frames = self.model(torch.tensor(waves, device=self.model.calibration.device))
        return F.normalize(F.avg_pool1d(F.pad(frames.mT, (REACH_FRAMES,) * 2), 2 * REACH_FRAMES + 1, 1).mT, dim=-1)


def _cosines_with_rest(heard: Tensor, sample: Tensor) -> tuple[Tensor, Tensor]:
    """(streams, frames): each embedding's cosine with a sample, (windows, width), and how many windows went into that.

    The part of the sample that is most like the frame is left out. It is often that very speech, confirming itself.
    """
    nearest, sums = (heard @ sample.T).argmax(-1), F.pad(sample.cumsum(0), (0, 0, 1, 0))
    start, stop = (nearest - REACH_FRAMES).clamp_min(0), (nearest + REACH_FRAMES + 1).clamp_max(len(sample))
    rest = F.normalize(sums[-1] - sums[stop] + sums[start], dim=-1)
    return (heard * rest).sum(-1), len(sample) - (stop - start)
