"""What a loader's workers fetch for `Scenes`: two speakers' dry speech, and some noise."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.types import SAMPLE_RATE, Floats, Sound, padded_span

LISTENED_SAMPLES = 8 * SAMPLE_RATE
ALIKE_SHARE_OF_SPEAKERS = 0.02
FAIRNESS = 0.75  # Someone with more speech is drawn more often, but less than in proportion.


class DryPair(NamedTuple):
    """`speech` is (2, dry samples) and `noise` (samples,). `seed` is for the scene that is made of them."""

    speech: Tensor
    noise: Tensor
    seed: int


class DryPairs:
    """In `alike_share` of the items, the second speaker is among those who sound most like the first to `embed`."""

    def __init__(
        self,
        speakers: Sequence[Sound],
        noises: Sequence[Sound],
        lengths: tuple[int, int],
        alike_share: float,
        embed: Callable[[Tensor], Tensor],
        most: int | None = None,
    ) -> None:
        """`lengths` are those of the speech and of the noise. An epoch is as long as the speech, or `most` items."""
        self.speakers, self.noises, self.lengths, self.alike_share = speakers, noises, lengths, alike_share
        sizes = torch.tensor([len(speech) for speech in speakers], dtype=torch.float64)
        self.odds, whole = sizes**FAIRNESS, max(int(sizes.sum()) // lengths[0], 1)
        self.items = min(whole, most or whole)
        with torch.no_grad():
            openings = (torch.from_numpy(speech[:LISTENED_SAMPLES])[None] for speech in speakers)
            prints = F.normalize(torch.cat([embed(opening).sum(1) for opening in openings]))
        nearest = max(round(ALIKE_SHARE_OF_SPEAKERS * len(speakers)), 1)
        self.alike = (prints @ prints.T).fill_diagonal_(-2).topk(nearest).indices

    def __len__(self) -> int:
        return self.items

    def __call__(self, _: int, draws: Rng) -> DryPair:
        first = torch.multinomial(self.odds, 1, generator=draws.generator)
        if draws.chance(self.alike_share):
            second = self.alike[first, draws.below(self.alike.shape[1])]
        else:
            second = torch.multinomial(self.odds.index_fill(0, first, 0), 1, generator=draws.generator)
        # The louder of two stretches is seldom a pause.
        speech = [
            max((_stretch(self.speakers[int(speaker)], self.lengths[0], draws) for _ in range(2)), key=np.std)
            for speaker in (first, second)
        ]
        sound = self.noises[draws.below(len(self.noises))] if self.noises else np.zeros(0, np.float32)
        noise = _stretch(sound, self.lengths[1], draws)
        return DryPair(torch.from_numpy(np.stack(speech)), torch.from_numpy(noise), draws.below(2**31))


def _stretch(sound: Sound, samples: int, draws: Rng) -> Floats:
    start = draws.below(max(len(sound) - samples, 0) + 1)
    return padded_span(sound[start : start + samples], 0, samples)
