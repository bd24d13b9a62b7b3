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
from lipsplit.types import SAMPLE_RATE, Clip, Floats

REACH_FRAMES = 15  # To either side, which makes the 1.2 s that the model is trained on.
# A shorter sample has less weight: it is often the very turn that it is asked about, and would only confirm itself.
ENOUGH_SAMPLES = 12 * SAMPLE_RATE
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
        weights = np.zeros((len(clip.faces), 1, 1), np.float32)
        heard, (_, threshold) = self._windows(streams), self.calibration
        for face, sample in enumerate(clip.voices):
            if sample is not None:
                windows = self._windows(sample[None])[0]
                voiceprint = F.normalize(windows.sum(0), dim=0)
                # One microphone and one room make everyone in a recording sound more alike than the people that
                # the model was calibrated on, so a voice must also come near to how its owner usually sounds.
                bar = max(threshold, (windows @ voiceprint).median().item() - OWN_SPREAD)
                values[:, face, 0] = (heard @ voiceprint - bar).clamp(-MAX_EVIDENCE, MAX_EVIDENCE).cpu() + threshold
                weights[face] = min(len(sample) / ENOUGH_SAMPLES, 1)
        return Evidence(values, weights)

    @torch.inference_mode()
    def embed_speakers(self, samples: Sequence[Floats]) -> Floats:
        return F.normalize(torch.stack([self._windows(sample[None])[0].sum(0) for sample in samples])).cpu().numpy()

    def _windows(self, waves: Floats) -> Tensor:
        """(batch, frames, width): the speaker embedding around each frame."""
        frames = self.model(torch.tensor(waves, device=self.model.calibration.device))
        return F.normalize(F.avg_pool1d(F.pad(frames.mT, (REACH_FRAMES,) * 2), 2 * REACH_FRAMES + 1, 1).mT, dim=-1)
