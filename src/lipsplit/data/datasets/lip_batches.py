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
from lipsplit.data.datasets.talking_faces import TalkingClip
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


def read_lip_batch(
    clips: Sequence[TalkingClip], frames: int, augment: float, chosen: Sequence[int], rngs: Sequence[Rng]
) -> LipBatch:
    return lip_batch([clips[index].read() for index in chosen], frames, rngs[0], augment)


def lip_batch(clips: Sequence[Clip], frames: int, rng: Rng, augment: float = 1.0) -> LipBatch:
    """A random crop of each clip. `augment` is the probability of each kind of augmentation but the change of tempo."""
    batch = len(clips)
    if not augment:
        return _crops(clips, frames, torch.full((batch, 1), frames), rng)
    tempo = rng.log_uniform(SLOWEST, FASTEST, batch, 1)
    waves, faces, heard, seen = _crops(clips, int(frames * FASTEST) + 2, tempo * frames, rng)

    def sometimes(augmented: Tensor, plain: Tensor) -> Tensor:
        if augment == 1:
            return augmented
        return torch.where(rng.chance(augment, batch, *[1] * (plain.ndim - 1)), augmented, plain)

    dry = sample_at(waves, torch.arange(frames * SAMPLES_PER_FRAME) * tempo)
    waves, half = dry.clone(), batch // 2
    if half:
        waves[:half] = augment_sound.revoice(waves[:half], rng)
    waves = sometimes(waves, dry)
    waves[::2] = augment_sound.add_rooms(waves[::2], rng)
    waves = augment_sound.colour_and_add_noise(augment_sound.add_leakage(waves, rng, LOUDEST_LEAKAGE_DB), rng)

    moments = (torch.arange(frames) + 0.5) * tempo - 0.5
    heard = sample_at(heard.float(), moments) > 0.999
    moments = moments + rng.uniform(-MAX_DESYNC_FRAMES, MAX_DESYNC_FRAMES, batch, 1)
    faces = sample_at(augment_landmarks.normalise(faces, seen).flatten(2).mT, moments).mT
    faces, seen = faces.reshape(batch, frames, LANDMARKS, 2), sample_at(seen.float(), moments) > 0.999
    faces = sometimes(augment_landmarks.turn_head(augment_landmarks.change_person(faces, seen, rng), rng), faces)
    tracked, still_seen = augment_landmarks.track_badly(faces, seen, rng)
    return LipBatch(sometimes(waves, dry), sometimes(tracked, faces), heard, sometimes(still_seen, seen) & heard)


def _crops(clips: Sequence[Clip], frames: int, used_frames: Tensor, rng: Rng) -> LipBatch:
    """`frames` of each clip, of which the first `used_frames` lie inside it if it is long enough."""
    room = (torch.tensor([[clip.frames] for clip in clips]) - used_frames).clamp_min(0)
    starts = (rng.uniform(0, 1, len(clips), 1) * (room + 1)).long().flatten().tolist()
    waves, landmarks, heard, seen = [], [], [], []
    for clip, start in zip(clips, starts, strict=True):
        face = clip.faces[0].span(start, start + frames)
        waves.append(padded_span(clip.mixture, start * SAMPLES_PER_FRAME, (start + frames) * SAMPLES_PER_FRAME))
        landmarks.append(face.landmarks)
        heard.append(np.arange(start, start + frames) < clip.frames)
        seen.append(face.quality > 0)
    return LipBatch(*(torch.from_numpy(np.stack(rows)) for rows in (waves, landmarks, heard, seen)))
