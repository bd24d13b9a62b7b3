"""What a separator learns from: stretches of given mixtures, and mixtures made on the fly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.errors import InputError
from lipsplit.types import Floats, Sound, padded_span

REDRAWS = 5
QUIET_POWER = 1e-7  # -70 dB: a stretch in which someone says nothing.
LOUDEST_PEAK = 0.9


class Example(NamedTuple):
    """`mixture` is (samples,) and `references` (sources, samples), of which the first `samples` are not padding.

    `texts` has the words of each reference, or None where they are unknown or the reference holds only some of them.
    """

    mixture: Tensor
    references: Tensor
    samples: int
    texts: tuple[str | None, ...]


class SeparationBatch(NamedTuple):
    """Examples, padded with zeros to the longest. `samples` is (batch,), and `texts[item][source]` a text or None."""

    mixtures: Tensor
    references: Tensor
    samples: Tensor
    texts: list[tuple[str | None, ...]]


def stack_examples(examples: Sequence[Example]) -> SeparationBatch:
    mixtures, references, samples, texts = zip(*examples, strict=True)
    longest = max(map(len, mixtures))

    def stacked(waves: Sequence[Tensor]) -> Tensor:
        return torch.stack([F.pad(wave, (0, longest - wave.shape[-1])) for wave in waves])

    return SeparationBatch(stacked(mixtures), stacked(references), torch.tensor(samples), list(texts))


class Source(NamedTuple):
    sound: Sound
    speaker: str
    text: str | None = None

    def text_of(self, samples: int) -> str | None:
        """The words of a stretch this long, which are known only if it is the whole."""
        return self.text if samples >= len(self.sound) else None


@dataclass(frozen=True)
class GivenMixture:
    name: str
    sound: Sound
    sources: tuple[Source, ...]


@dataclass(frozen=True)
class Stretches:
    """A random stretch of each mixture. Without `pad`, one that is shorter comes as it is."""

    mixtures: Sequence[GivenMixture]
    samples: int
    pad: bool = True

    def __len__(self) -> int:
        return len(self.mixtures)

    def __call__(self, index: int, draws: Rng) -> Example:
        mixture = self.mixtures[index]
        span, references = _audible_stretch([source.sound for source in mixture.sources], self.samples, draws)
        texts = tuple(source.text_of(self.samples) for source in mixture.sources)
        return _example(mixture.sound[span], references, self.samples if self.pad else references.shape[1], texts)


@dataclass(frozen=True)
class DynamicMixtures:
    """Each source with one of another speaker, up to `spread_db` louder or softer.

    A source with no speaker label passes for a speaker of its own. With `per_epoch`, there are that many items,
    and each draws its first source too.
    """

    sources: Sequence[Source]
    samples: int
    spread_db: float
    per_epoch: int | None = None

    def __post_init__(self) -> None:
        if len({source.speaker or index for index, source in enumerate(self.sources)}) < 2:
            raise InputError("mixing on the fly needs speech of two speakers or more, in training and in validation")

    def __len__(self) -> int:
        return self.per_epoch or len(self.sources)

    def __call__(self, index: int, draws: Rng) -> Example:
        index = draws.below(len(self.sources)) if self.per_epoch else index
        pair = self.sources[index], self.sources[self.partner(index, draws)]
        voices = [_audible_stretch([source.sound], self.samples, draws)[1][0] for source in pair]
        length = max(map(len, voices))
        references = np.zeros((len(voices), length), np.float32)
        for row, voice in zip(references, voices, strict=True):
            start = draws.below(length - len(voice) + 1)
            row[start : start + len(voice)] = voice
        # A pause is left as it is, rather than raised to the level of speech.
        if (powers := np.array([voice.var() for voice in voices])).min() > QUIET_POWER:
            references[1] *= np.sqrt(powers[0] / powers[1]) * draws.decibels(-self.spread_db, self.spread_db).item()
        references *= LOUDEST_PEAK / max(np.abs(references.sum(0)).max(), LOUDEST_PEAK)
        return _example(references.sum(0), references, self.samples, tuple(s.text_of(self.samples) for s in pair))

    def partner(self, index: int, draws: Rng) -> int:
        speaker = self.sources[index].speaker
        while True:
            other = draws.below(len(self.sources))
            if other != index and not (speaker and self.sources[other].speaker == speaker):
                return other


def _audible_stretch(sounds: Sequence[Sound], samples: int, draws: Rng) -> tuple[slice, Floats]:
    """The same stretch of each sound, drawn again a few times if one of them is silent there."""
    length = min(map(len, sounds))
    for _ in range(REDRAWS if length > samples else 1):
        start = draws.below(max(length - samples, 0) + 1)
        span = slice(start, min(start + samples, length))
        waves = np.stack([sound[span] for sound in sounds])
        if waves.var(1).min() > QUIET_POWER:
            break
    return span, waves


def _example(mixture: Floats, references: Floats, samples: int, texts: tuple[str | None, ...]) -> Example:
    padded = padded_span(mixture, 0, samples), padded_span(references.T, 0, samples).T.copy()
    return Example(torch.from_numpy(padded[0]), torch.from_numpy(padded[1]), len(mixture), texts)
