"""Batches of short crops of speech with their speakers, for training the voice embedding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipsplit.data.augment import sound as augment_sound
from lipsplit.data.augment.rng import Rng
from lipsplit.types import Sound, padded_span

SPEEDS = (0.88, 1.0, 1.12)  # Played faster or slower, a voice passes for another person's.
LOUDEST_LEAKAGE_DB = -7.0


class VoiceBatch(NamedTuple):
    waves: Tensor
    voices: Tensor


def voice_batch(speakers: Sequence[Sound], samples: int, voices: Sequence[int], rngs: Sequence[Rng]) -> VoiceBatch:
    """A voice is a speaker at a speed, numbered `speaker * len(SPEEDS) + speed`."""
    rng, length, crops = rngs[0], int(samples * max(SPEEDS)) + 2, []
    for voice in voices:
        speech = speakers[voice // len(SPEEDS)]
        starts = (rng.uniform(0, 1, 2) * max(len(speech) - length, 0)).long().tolist()
        # The louder of two crops is seldom a pause.
        crops.append(max((padded_span(speech[start : start + length], 0, length) for start in starts), key=np.std))
    speeds = torch.tensor([[SPEEDS[voice % len(SPEEDS)]] for voice in voices])
    waves = augment_sound.sample_at(torch.from_numpy(np.stack(crops)), torch.arange(samples) * speeds)
    waves[::3] = augment_sound.add_rooms(waves[::3], rng)
    waves = augment_sound.add_leakage(waves, rng, LOUDEST_LEAKAGE_DB)
    waves[::2] = augment_sound.colour_and_add_noise(waves[::2], rng)
    return VoiceBatch(waves, torch.tensor(voices))
