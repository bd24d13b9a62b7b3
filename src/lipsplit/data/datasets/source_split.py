"""Holding data out for validation. No source is on both sides, though sources recur under other names and gains."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.data.corpora.challenge import challenge
from lipsplit.data.datasets.mixture_check import open_mixtures
from lipsplit.data.datasets.separation_examples import sound_of
from lipsplit.data.records import Corpus, Mixture, Source
from lipsplit.errors import InputError
from lipsplit.progress import Progress, no_progress
from lipsplit.types import SAMPLE_RATE, Sound, padded_span

OPENING_SAMPLES = 3 * SAMPLE_RATE // 2
PEAKS, SKETCH_STEP = 3, 47
SAME_CORRELATION = 0.98


@dataclass(frozen=True)
class Split:
    """Mixtures for training and for validation. `mixtures` also has those with a source on each side.

    `identities` gives, by a mixture's recording, a number for each source that validation never hears, and None for
    one that it does. Copies of a source share a number.
    """

    training: list[Mixture]
    validation: list[Mixture]
    mixtures: list[Mixture]
    identities: Mapping[str, Sequence[int | None]]

    def training_sources(self, usable: Callable[[Mixture], bool] = lambda _: True) -> list[Source]:
        """The longest copy, in the `usable` mixtures, of each source that validation never hears."""
        copies = defaultdict(list)
        for mixture in filter(usable, self.mixtures):
            for source, identity in zip(mixture.sources, self.identities[mixture.recording], strict=True):
                if identity is not None:
                    copies[identity].append(source)
        return [max(found, key=lambda source: len(sound_of(source))) for found in copies.values()]


def split_corpus(corpus: Corpus, share: float, skip_bad: bool, where: str | Path, progress: Progress) -> Split:
    """Checks each recording of a corpus once. Unless it has a validation set, `share` of its sources are held out."""

    def opened(mixtures: Sequence[Mixture]) -> list[Mixture]:
        first: dict[str, Mixture] = {}
        for mixture in mixtures:
            first.setdefault(mixture.recording, mixture)
        return open_mixtures(list(first.values()), skip_bad, progress)

    training = opened(corpus.train)
    if not corpus.validation:
        return split_by_source(training, share, where)
    identities = {mixture.recording: (2 * number, 2 * number + 1) for number, mixture in enumerate(training)}
    return Split(training, opened(corpus.validation), training, identities)


def split_remix(root: Path, tracks: Any, share: float, skip_bad: bool, progress: Progress = no_progress) -> Split:
    """The challenge's dev remix, split as training on `data=challenge_dev` splits it."""
    return split_corpus(challenge(root, "dev", tracks, ("remix",)), share, skip_bad, root, progress)


def split_by_source(mixtures: list[Mixture], share: float, where: str | Path) -> Split:
    """Holds out whole mixtures until `share` of the sources are held. Those with a source on each side are unused.

    The choice depends on the recordings' names, and not on their order or a run's seed.
    """
    numbers = iter(_identify([source for mixture in mixtures for source in mixture.sources]))
    identities = {mixture.recording: [next(numbers) for _ in mixture.sources] for mixture in mixtures}
    wanted = share * len({number for group in identities.values() for number in group})
    held: set[int] = set()
    for name in sorted(identities, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if held and len(held) >= wanted:
            break
        held.update(identities[name])
    training = [mixture for mixture in mixtures if held.isdisjoint(identities[mixture.recording])]
    validation = [mixture for mixture in mixtures if held.issuperset(identities[mixture.recording])]
    if not training:
        raise InputError(
            f"{where}: each of its {len(mixtures)} mixtures shares a source with those held out for validation; "
            "add mixtures, or lower data.validation_share"
        )
    unheard = {name: [None if number in held else number for number in group] for name, group in identities.items()}
    return Split(training, validation, mixtures, unheard)


def hold_out[Item](items: Sequence[Item], share: float, where: str | Path) -> tuple[list[Item], list[Item]]:
    """Splits into training and validation, the same way whatever the run's seed."""
    count = max(round(len(items) * share), 2)
    if len(items) < count + 2:
        raise InputError(f"{where}: has too little to both train and validate on ({len(items)}, of {count + 2} needed)")
    held = set(np.random.default_rng(0).permutation(len(items))[:count].tolist())
    return [item for i, item in enumerate(items) if i not in held], [items[i] for i in sorted(held)]


def _identify(sources: Sequence[Source]) -> list[int]:
    """A number for each. Sources are one if they share an utterance, or begin alike whatever their gain and length."""
    leaders = list(range(len(sources)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_of: dict[str, int] = {}
    pairs = [(first_of.setdefault(s.utterance, index), index) for index, s in enumerate(sources) if s.utterance]
    for first, second in [*pairs, *_alike([sound_of(source) for source in sources])]:
        leaders[leader(second)] = leader(first)
    return [leader(index) for index in range(len(sources))]


def _alike(sounds: Sequence[Sound]) -> Iterator[tuple[int, int]]:
    """Only sounds that have one of their highest peaks at the same sample are compared, so this is near linear."""
    sketches, by_peak = dict[int, np.ndarray](), defaultdict[int, list[int]](list)
    for index, sound in enumerate(sounds):
        opening = padded_span(sound[:OPENING_SAMPLES], 0, OPENING_SAMPLES)
        sketch = opening[::SKETCH_STEP] / max(float(np.linalg.norm(opening[::SKETCH_STEP])), 1e-20)
        peaks = np.argpartition(-np.abs(opening), PEAKS)[:PEAKS].tolist() if sketch.any() else []
        candidates = {other for peak in peaks for other in by_peak[peak]}
        if same := [other for other in candidates if abs(sketches[other] @ sketch) > SAME_CORRELATION]:
            yield from ((other, index) for other in same)
        else:
            sketches[index] = sketch
            for peak in peaks:
                by_peak[peak].append(index)
