"""What a loader's workers fetch for `Scenes`: two speakers' dry speech, and some noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.data.augment.rng import Examples, Rng
from lipsplit.data.datasets.separation_examples import SeparationExample
from lipsplit.types import SAMPLE_RATE, Floats, Sound, padded_span

EMBEDDED_SAMPLES = 8 * SAMPLE_RATE
ALIKE_SHARE_OF_SPEAKERS = 0.02
SAMPLING_EXPONENT = 0.75  # Someone with more speech is drawn more often, but less than in proportion.


class DrySpeech(NamedTuple):
    """`speech` is (2, dry samples) and `noise` (samples,). `seed` is for the scene that is made of them."""

    speech: Tensor
    noise: Tensor
    seed: int


@dataclass(frozen=True)
class WithNoise:
    """The references of the first `items` of any separator's `examples`, each with `samples` of recorded noise."""

    examples: Examples
    noises: Sequence[Sound]
    dry_samples: int
    samples: int
    items: int

    def __len__(self) -> int:
        return self.items

    def __call__(self, index: int, rng: Rng) -> DrySpeech:
        speech = self.examples(index, rng).references
        sound = self.noises[rng.below(len(self.noises))] if self.noises else np.zeros(0, np.float32)
        noise = torch.from_numpy(_random_crop(sound, self.samples, rng))
        return DrySpeech(F.pad(speech, (0, self.dry_samples - speech.shape[1])), noise, rng.below(2**31))


class SpeakerPairs:
    """Crops of two speakers. In `alike_share` of the items, their embeddings by `embed` are among the nearest."""

    def __init__(
        self, speakers: Sequence[Sound], samples: int, alike_share: float, embed: Callable[[Tensor], Tensor]
    ) -> None:
        self.speakers, self.samples, self.alike_share = speakers, samples, alike_share
        sizes = torch.tensor([len(speech) for speech in speakers], dtype=torch.float64)
        self.odds, self.items = sizes**SAMPLING_EXPONENT, max(int(sizes.sum()) // samples, 1)
        with torch.no_grad():
            openings = (torch.from_numpy(speech[:EMBEDDED_SAMPLES])[None] for speech in speakers)
            embeddings = F.normalize(torch.cat([embed(opening).sum(1) for opening in openings]))
        nearest = max(round(ALIKE_SHARE_OF_SPEAKERS * len(speakers)), 1)
        self.alike = (embeddings @ embeddings.T).fill_diagonal_(-2).topk(nearest).indices

    def __len__(self) -> int:
        return self.items

    def __call__(self, _: int, rng: Rng) -> SeparationExample:
        first = torch.multinomial(self.odds, 1, generator=rng.generator)
        if rng.chance(self.alike_share):
            second = self.alike[first, rng.below(self.alike.shape[1])]
        else:
            second = torch.multinomial(self.odds.index_fill(0, first, 0), 1, generator=rng.generator)
        # The louder of two crops is seldom a pause.
        crops = [
            max((_random_crop(self.speakers[int(speaker)], self.samples, rng) for _ in range(2)), key=np.std)
            for speaker in (first, second)
        ]
        references = torch.from_numpy(np.stack(crops))
        return SeparationExample(references.sum(0), references, self.samples, (None, None))


def _random_crop(sound: Sound, samples: int, rng: Rng) -> Floats:
    start = rng.below(max(len(sound) - samples, 0) + 1)
    return padded_span(sound[start : start + samples], 0, samples)
