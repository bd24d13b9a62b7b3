"""Batches of augmented speech that remember where they came from, for distilling an audio encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipsplit.data.augment import sound as augment_sound
from lipsplit.data.augment.rng import Rng
from lipsplit.types import SAMPLES_PER_FRAME, Sound, frame_count, padded_span

SLOWEST, FASTEST = 0.87, 1.25
LOUDEST_LEAKAGE_DB = -4.0


class SpeechBatch(NamedTuple):
    """`waves` is (batch, 640 x frames). `positions` is (batch, frames): where each frame lies in its recording."""

    waves: Tensor
    recordings: Tensor
    positions: Tensor


def speech_batch(
    sounds: Sequence[Sound], first: int, frames: int, chosen: Sequence[int], rngs: Sequence[Rng]
) -> SpeechBatch:
    """A random crop of each chosen sound, at another speed, in a room, and as an imperfect separator would leave it.

    The recordings are numbered from `first`.
    """
    rng, longest = rngs[0], int(frames * FASTEST) + 1
    starts = [rng.below(max(frame_count(len(sounds[index])) - longest, 0) + 1) for index in chosen]
    size = longest * SAMPLES_PER_FRAME
    crops = [
        padded_span(sounds[index][start * SAMPLES_PER_FRAME : start * SAMPLES_PER_FRAME + size], 0, size)
        for index, start in zip(chosen, starts, strict=True)
    ]
    speeds = rng.log_uniform(SLOWEST, FASTEST, len(chosen), 1)
    waves = augment_sound.sample_at(torch.tensor(np.stack(crops)), torch.arange(frames * SAMPLES_PER_FRAME) * speeds)
    waves[::3] = augment_sound.add_rooms(waves[::3], rng)
    waves = augment_sound.add_leakage(waves, rng, LOUDEST_LEAKAGE_DB)
    waves[::2] = augment_sound.colour_and_add_noise(waves[::2], rng)
    positions = torch.tensor(starts)[:, None] + (torch.arange(frames) + 0.5) * speeds - 0.5
    return SpeechBatch(waves, first + torch.tensor(chosen), positions)
