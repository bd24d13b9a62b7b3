"""Splitting mixtures so that no source is on both sides, though sources recur under other names and gains."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipsplit.data.datasets.separation_examples import GivenMixture, Source
from lipsplit.errors import InputError
from lipsplit.types import SAMPLE_RATE, Sound, padded_span

OPENING_SAMPLES = 3 * SAMPLE_RATE // 2
PEAKS, SKETCH_STEP = 3, 47
SAME_CORRELATION = 0.98

Label = Callable[[GivenMixture, int], Hashable | None]  # What a corpus itself calls a mixture's nth source.


@dataclass(frozen=True)
class Split:
    """`identities` gives, by a mixture's name, a number for each of its sources; copies share a number."""

    training: list[GivenMixture]
    validation: list[GivenMixture]
    identities: Mapping[str, tuple[int, ...]]
    held: frozenset[int]

    def training_sources(self, mixtures: Sequence[GivenMixture]) -> list[tuple[GivenMixture, int]]:
        """Where in `mixtures` the longest copy of each source is that validation never hears."""
        copies = defaultdict(list)
        for mixture in mixtures:
            for place, identity in enumerate(self.identities[mixture.name]):
                if identity not in self.held:
                    copies[identity].append((mixture, place))
        return [max(found, key=lambda copy: len(copy[0].sound)) for found in copies.values()]


def split_by_source(mixtures: Sequence[GivenMixture], share: float, where: Path, label: Label | None = None) -> Split:
    """Holds out whole mixtures until `share` of the sources are held. Those with a source on each side are unused.

    The choice depends on the mixtures' names, and not on their order or a run's seed.
    """
    places = [(mixture, place) for mixture in mixtures for place in range(len(mixture.sources))]
    labels = [label(*place) if label else None for place in places]
    numbers = iter(_identify([mixture.sources[place] for mixture, place in places], labels))
    identities = {mixture.name: tuple(next(numbers) for _ in mixture.sources) for mixture in mixtures}
    wanted = share * len({number for group in identities.values() for number in group})
    held: set[int] = set()
    for name in sorted(identities, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if held and len(held) >= wanted:
            break
        held.update(identities[name])
    training = [mixture for mixture in mixtures if held.isdisjoint(identities[mixture.name])]
    validation = [mixture for mixture in mixtures if held.issuperset(identities[mixture.name])]
    if not training:
        raise InputError(
            f"{where}: each of its {len(mixtures)} mixtures shares a source with those held out for validation; "
            "add mixtures, or lower data.validation_share"
        )
    return Split(training, validation, identities, frozenset(held))


def _identify(sources: Sequence[Source], labels: Sequence[Hashable | None]) -> list[int]:
    """Sources are one if they have one label, or begin alike whatever their gain, length and rounding."""
    leaders = list(range(len(sources)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_with_label: dict[Hashable, int] = {}
    pairs = [(first_with_label.setdefault(label, index), index) for index, label in enumerate(labels) if label]
    for first, second in [*pairs, *_alike([source.sound for source in sources])]:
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
