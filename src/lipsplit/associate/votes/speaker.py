"""DAVE's voiceprint vote: the cosine between WeSpeaker's embeddings of a stream and of a sample of a face's voice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from lipsplit.associate.votes.base import Evidence
from lipsplit.models.speakers.wespeaker import SHORTEST_SAMPLES, WeSpeakerResNet
from lipsplit.timeline import equal_spans
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME, Clip, Floats

PIECE_FRAMES = 4 * FRAME_RATE  # A longer stream is embedded in equal pieces, as it may change hands.
# A shorter sample has less weight: it is often the very turn that it is asked about, and would only confirm itself.
ENOUGH_SAMPLES = 12 * SAMPLE_RATE
SILENT_PIECE = 1e-3  # Of the power of the loudest.


@dataclass(frozen=True)
class SpeakerScorer:
    """Scores pieces of up to four seconds. A face with no sample abstains."""

    model: WeSpeakerResNet
    needs_voices: ClassVar[bool] = True

    def score(self, clip: Clip, streams: Floats) -> Evidence:
        values = np.zeros((len(streams), len(clip.faces), 1, clip.frames), np.float32)
        weights = np.zeros_like(values)
        known = {face: x for face, x in enumerate(clip.voices) if x is not None and len(x) >= SHORTEST_SAMPLES}
        if not known or streams.shape[1] < SHORTEST_SAMPLES:
            return Evidence(values, weights)
        faces, embeddings = list(known), self.embed_speakers(list(known.values()))
        reliability = np.minimum([len(sample) / ENOUGH_SAMPLES for sample in known.values()], 1)
        spans = equal_spans(clip.frames, PIECE_FRAMES)
        pieces = [streams[:, start * SAMPLES_PER_FRAME : stop * SAMPLES_PER_FRAME] for start, stop in spans]
        powers = np.array([piece.var(1) for piece in pieces])
        for (start, stop), piece, audible in zip(spans, pieces, powers > SILENT_PIECE * powers.max(), strict=True):
            for stream in np.flatnonzero(audible):
                values[stream, faces, 0, start:stop] = embeddings @ self.embed_speakers([piece[stream]]).T
                weights[stream, faces, 0, start:stop] = reliability[:, None]
        return Evidence(values, weights)

    @torch.inference_mode()
    def embed_speakers(self, samples: Sequence[Floats]) -> Floats:
        device = self.model.seg_1.weight.device
        return torch.cat([self.model(torch.tensor(wave, device=device)[None]) for wave in samples]).cpu().numpy()
