"""AV-CLIP's vote: how well a stream and a face's lips agree, frame by frame (SFA equation 6)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt

from lipsplit.associate.motion import clarity, repeated_frames
from lipsplit.associate.votes.base import Calibration, Evidence
from lipsplit.associate.votes.lip_inputs import crop_of, face_inputs
from lipsplit.models.matchers.avclip import AVClip
from lipsplit.timeline import spans_of
from lipsplit.types import SAMPLES_PER_FRAME, Clip, FaceTrack, Floats

FROZEN_FRAMES = 4  # Fewer repeats are a low frame rate.


@dataclass(frozen=True)
class LipScorer:
    """The cosine between AV-CLIP's embeddings, at each lag of up to `max_lag_frames` either way.

    With `by_clarity`, less is expected of a face whose landmarks are poor, so its cosine counts for less either way.
    """

    model: AVClip
    max_lag_frames: NonNegativeInt = 0
    by_clarity: bool = False
    needs_voices: ClassVar[bool] = False

    @property
    def calibration(self) -> Calibration:
        return Calibration(*self.model.calibration.tolist())

    @torch.inference_mode()
    def score(self, clip: Clip, streams: Floats) -> Evidence:
        device, frames, reach = self.model.calibration.device, clip.frames, self.max_lag_frames
        waves = F.pad(torch.tensor(streams, device=device), (0, frames * SAMPLES_PER_FRAME - streams.shape[1]))
        audio = self.model.embed_audio(waves, torch.ones(len(waves), frames, dtype=torch.bool, device=device))
        faces = [face.span(clip.start - reach, clip.start + frames + reach) for face in clip.faces]
        inputs, shown = zip(*(face_inputs(face, crop_of(self.model.video)) for face in faces), strict=True)
        quality = torch.tensor(np.stack([_usable(face) for face in faces]) * np.stack(shown), device=device)
        video = self.model.embed_video(torch.tensor(np.stack(inputs), device=device), quality > 0)
        values = torch.einsum("stw,flwt->sflt", audio, video.unfold(1, frames, 1))
        if self.by_clarity:
            expected = torch.tensor(np.stack(list(map(clarity, faces)), dtype=np.float32), device=device)
            # The likelihood ratio for a true cosine that is this share of the usual one.
            share, threshold = expected.unfold(1, frames, 1), self.calibration.threshold
            values = threshold + share * (values - share * threshold)
        return Evidence(values.cpu().numpy(), quality.unfold(1, frames, 1).cpu().numpy())


def _usable(face: FaceTrack) -> Floats:
    """A picture that freezes in mid-motion says nothing. One that never moves is a poster, which says plenty."""
    quality = face.quality.copy()
    repeats = repeated_frames(face) & (quality > 0)
    if repeats.sum() < 0.9 * np.count_nonzero(quality):
        for start, stop in spans_of(repeats, shortest=FROZEN_FRAMES):
            quality[start:stop] = 0
    return quality
