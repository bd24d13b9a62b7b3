"""An item is one voice of one clip: its files, its scores, and whatever went wrong."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from lipsplit.data.records import Mixture, Voice
from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.scoring.audio_files import AudioFile, inspect
from lipsplit.scoring.corpus import Corpus
from lipsplit.types import SAMPLE_RATE


@dataclass(eq=False)
class Item:
    """One row of `items.csv`.

    Attributes:
        scores: By column.
        failures: For each metric that applies to the item and has no value, the reason.
        notes: What is odd about the item without stopping it being scored.
        votes: Each vote's log-odds for the written assignment, if the system left them.
    """

    key: str
    clip: Mixture
    voice: Voice
    estimate: AudioFile
    mixture: AudioFile
    reference: AudioFile | None
    scores: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    votes: dict[str, float] = field(default_factory=dict)
    ref_text: str = ""
    hyp_text: str = ""

    @property
    def problems(self) -> str:
        if self.estimate.fault:
            return f"{self.estimate.path.name} {self.estimate.fault}"
        return "; ".join([*_oddities(self), *self.notes, *(f"{name}: {why}" for name, why in self.failures.items())])


def inspect_corpus(corpus: Corpus, progress: Progress) -> dict[Path, AudioFile]:
    voices = [*corpus.enrolment, *(voice for mixture in corpus.mixtures for voice in mixture.voices)]
    references = [voice.reference for voice in voices if voice.reference]
    return inspect([*(mixture.audio for mixture in corpus.mixtures), *references], progress)


def find_estimates(corpus: Corpus, folder: Path) -> list[list[Path]]:
    """For each mixture, where its estimates are or should be. A folder with none at all is the wrong folder."""

    def paths(mixture: Mixture) -> list[Path]:
        numbers = range(1, len(mixture.voices) + 1)
        options = [[folder / mixture.key / f"{prefix}{n}.wav" for n in numbers] for prefix in corpus.estimate_prefixes]
        return next((option for option in options if any(map(os.path.exists, option))), options[0])

    found = [paths(mixture) for mixture in corpus.mixtures]
    if not any(map(os.path.exists, chain.from_iterable(found))):
        writer = "infer.py" if corpus.kind == "challenge" else "`lipsplit separate`"
        raise InputError(f"{folder}: holds no estimates, such as {found[0][0].absolute()}; {writer} writes them")
    return found


def collect_items(
    corpus: Corpus, answers: Mapping[Path, AudioFile], estimates: list[list[Path]], progress: Progress
) -> list[list[Item]]:
    """The items, clip by clip."""
    files = inspect(chain.from_iterable(estimates), progress)
    return [
        [
            Item(
                f"{clip.key}/s{n}",
                clip,
                voice,
                files[path],
                answers[clip.audio],
                answers[voice.reference] if voice.reference else None,
            )
            for n, (voice, path) in enumerate(zip(clip.voices, paths, strict=True), 1)
        ]
        for clip, paths in zip(corpus.mixtures, estimates, strict=True)
    ]


def _oddities(item: Item) -> list[str]:
    found = ["the estimate is silent"] if item.estimate.status == "silent" else []
    if item.mixture.fault:
        found.append(f"the mixture {item.mixture.fault}")
    elif abs(item.estimate.samples - item.mixture.samples) > (item.estimate.rate != item.mixture.rate):
        found.append(f"the estimate has {item.estimate.samples} samples and the mixture {item.mixture.samples}")
    for role, file in (("estimate", item.estimate), ("reference", item.reference)):
        if file and file.rate != SAMPLE_RATE:
            found.append(f"the {role} was resampled from {file.rate} Hz")
        if file and file.channels > 1:
            found.append(f"the {role}'s {file.channels} channels were averaged")
    if item.reference and item.reference.status == "silent":
        found.append("the reference is silent")
    return found
