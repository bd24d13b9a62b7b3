"""Batches of short stretches of speech with their speakers, for training the voice embedding."""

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


def voice_batch(speakers: Sequence[Sound], samples: int, voices: Sequence[int], draws: Rng) -> VoiceBatch:
    """A voice is a speaker at a speed, numbered `speaker * len(SPEEDS) + speed`."""
    length, crops = int(samples * max(SPEEDS)) + 2, []
    for voice in voices:
        speech = speakers[voice // len(SPEEDS)]
        starts = (draws.uniform(0, 1, 2) * max(len(speech) - length, 0)).long().tolist()
        # The louder of two stretches is seldom a pause.
        crops.append(max((padded_span(speech[start : start + length], 0, length) for start in starts), key=np.std))
    speeds = torch.tensor([[SPEEDS[voice % len(SPEEDS)]] for voice in voices])
    waves = augment_sound.sample_at(torch.from_numpy(np.stack(crops)), torch.arange(samples) * speeds)
    waves[::3] = augment_sound.add_rooms(waves[::3], draws)
    waves = augment_sound.add_leakage(waves, draws, LOUDEST_LEAKAGE_DB)
    waves[::2] = augment_sound.colour_and_add_noise(waves[::2], draws)
    return VoiceBatch(waves, torch.tensor(voices))
