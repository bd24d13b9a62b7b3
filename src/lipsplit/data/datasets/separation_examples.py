"""What a separator learns from: crops of given mixtures, and mixtures made on the fly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.data.records import Mixture, Source
from lipsplit.errors import InputError
from lipsplit.types import Floats, Sound, padded_span

REDRAWS = 5
QUIET_POWER = 1e-7  # -70 dB: a crop in which someone says nothing.
LOUDEST_PEAK = 0.9


class SeparationExample(NamedTuple):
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


def sound_of(source: Source) -> Sound:
    """The clean reference of a source that has passed the data check."""
    return cast(Sound, source.sound)


def stack_examples(examples: Sequence[SeparationExample]) -> SeparationBatch:
    mixtures, references, samples, texts = zip(*examples, strict=True)
    longest = max(map(len, mixtures))

    def stacked(waves: Sequence[Tensor]) -> Tensor:
        return torch.stack([F.pad(wave, (0, longest - wave.shape[-1])) for wave in waves])

    return SeparationBatch(stacked(mixtures), stacked(references), torch.tensor(samples), list(texts))


@dataclass(frozen=True)
class RandomCrops:
    """A random crop of each mixture. Without `pad`, one that is shorter comes as it is."""

    mixtures: Sequence[Mixture]
    samples: int
    pad: bool = True

    def __len__(self) -> int:
        return len(self.mixtures)

    @property
    def sources(self) -> list[Source]:
        return [source for mixture in self.mixtures for source in mixture.sources]

    def __call__(self, index: int, rng: Rng) -> SeparationExample:
        mixture = self.mixtures[index]
        span, references = _audible_crop([sound_of(source) for source in mixture.sources], self.samples, rng)
        texts = tuple(_text(source, self.samples) for source in mixture.sources)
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

    def __call__(self, index: int, rng: Rng) -> SeparationExample:
        index = rng.below(len(self.sources)) if self.per_epoch else index
        pair = self.sources[index], self.sources[self.partner(index, rng)]
        voices = [_audible_crop([sound_of(source)], self.samples, rng)[1][0] for source in pair]
        length = max(map(len, voices))
        references = np.zeros((len(voices), length), np.float32)
        for row, voice in zip(references, voices, strict=True):
            start = rng.below(length - len(voice) + 1)
            row[start : start + len(voice)] = voice
        # A pause is left as it is, rather than raised to the level of speech.
        powers = np.array([voice.var() for voice in voices])
        if powers.min() > QUIET_POWER:
            references[1] *= np.sqrt(powers[0] / powers[1]) * rng.decibels(-self.spread_db, self.spread_db).item()
        if (peak := np.abs(references.sum(0)).max()) > LOUDEST_PEAK:
            references *= LOUDEST_PEAK / peak
        return _example(references.sum(0), references, self.samples, tuple(_text(s, self.samples) for s in pair))

    def partner(self, index: int, rng: Rng) -> int:
        speaker = self.sources[index].speaker
        while True:
            other = rng.below(len(self.sources))
            if other != index and not (speaker and self.sources[other].speaker == speaker):
                return other


def _audible_crop(sounds: Sequence[Sound], samples: int, rng: Rng) -> tuple[slice, Floats]:
    """The same crop of each sound, drawn again a few times if one of them is silent there."""
    length = min(map(len, sounds))
    for _ in range(REDRAWS if length > samples else 1):
        start = rng.below(max(length - samples, 0) + 1)
        span = slice(start, min(start + samples, length))
        waves = np.stack([sound[span] for sound in sounds])
        if waves.var(1).min() > QUIET_POWER:
            break
    return span, waves


def _example(mixture: Floats, references: Floats, samples: int, texts: tuple[str | None, ...]) -> SeparationExample:
    padded = padded_span(mixture, 0, samples), padded_span(references.T, 0, samples).T.copy()
    return SeparationExample(torch.from_numpy(padded[0]), torch.from_numpy(padded[1]), len(mixture), texts)


def _text(source: Source, samples: int) -> str | None:
    """The words of a crop this long, which are known only if it is the whole."""
    return source.text if samples >= len(sound_of(source)) else None
