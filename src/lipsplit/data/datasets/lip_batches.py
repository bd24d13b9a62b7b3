"""Batches of a face's landmarks with its own voice, for training the light AV-CLIP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipsplit.data.augment import landmarks as augment_landmarks
from lipsplit.data.augment import sound as augment_sound
from lipsplit.data.augment.rng import Rng
from lipsplit.data.augment.sound import sample_at
from lipsplit.types import LANDMARKS, SAMPLES_PER_FRAME, Clip, padded_span

SLOWEST, FASTEST = 0.85, 1.4  # Conversation is quicker than read speech.
MAX_DESYNC_FRAMES = 0.6  # The search for a face's lag finds whole frames only.
LOUDEST_LEAKAGE_DB = -3.0


class LipBatch(NamedTuple):
    """`waves` is (batch, 640 x frames) and `faces` (batch, frames, ...); the masks are (batch, frames)."""

    waves: Tensor
    faces: Tensor
    heard: Tensor
    seen: Tensor


def lip_batch(clips: Sequence[Clip], frames: int, draws: Rng, augment: bool = True) -> LipBatch:
    """A random stretch of each clip."""
    batch = len(clips)
    if not augment:
        return _crops(clips, frames, torch.full((batch, 1), frames), draws)
    tempo = draws.log_uniform(SLOWEST, FASTEST, batch, 1)
    waves, faces, heard, seen = _crops(clips, int(frames * FASTEST) + 2, tempo * frames, draws)

    waves = sample_at(waves, torch.arange(frames * SAMPLES_PER_FRAME) * tempo)
    half = batch // 2
    if half:
        waves[:half] = augment_sound.revoice(waves[:half], draws)
    waves[::2] = augment_sound.add_rooms(waves[::2], draws)
    waves = augment_sound.colour_and_add_noise(augment_sound.add_leakage(waves, draws, LOUDEST_LEAKAGE_DB), draws)

    moments = (torch.arange(frames) + 0.5) * tempo - 0.5
    heard = sample_at(heard.float(), moments) > 0.999
    moments = moments + draws.uniform(-MAX_DESYNC_FRAMES, MAX_DESYNC_FRAMES, batch, 1)
    faces = sample_at(augment_landmarks.normalise(faces, seen).flatten(2).mT, moments).mT
    seen = sample_at(seen.float(), moments) > 0.999
    faces = augment_landmarks.change_person(faces.reshape(batch, frames, LANDMARKS, 2), seen, draws)
    faces, seen = augment_landmarks.track_badly(augment_landmarks.turn_head(faces, draws), seen, draws)
    return LipBatch(waves, faces, heard, seen & heard)


def _crops(clips: Sequence[Clip], frames: int, used_frames: Tensor, draws: Rng) -> LipBatch:
    """`frames` of each clip, of which the first `used_frames` lie inside it if it is long enough."""
    room = (torch.tensor([[clip.frames] for clip in clips]) - used_frames).clamp_min(0)
    starts = (draws.uniform(0, 1, len(clips), 1) * (room + 1)).long().flatten().tolist()
    waves, landmarks, heard, seen = [], [], [], []
    for clip, start in zip(clips, starts, strict=True):
        face = clip.faces[0].span(start, start + frames)
        waves.append(padded_span(clip.mixture, start * SAMPLES_PER_FRAME, (start + frames) * SAMPLES_PER_FRAME))
        landmarks.append(face.landmarks)
        heard.append(np.arange(start, start + frames) < clip.frames)
        seen.append(face.quality > 0)
    return LipBatch(*(torch.from_numpy(np.stack(rows)) for rows in (waves, landmarks, heard, seen)))
