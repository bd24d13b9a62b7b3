"""An item is one source of one clip: its files, its scores, and whatever went wrong."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from lipsplit.data.records import Mixture, Source
from lipsplit.errors import InputError
from lipsplit.scoring.audio_files import AudioFile
from lipsplit.types import SAMPLE_RATE


@dataclass(eq=False)
class Item:
    """One row of `items.csv`.

    Attributes:
        scores: By column.
        failures: For each metric that applies to the item and has no value, the reason.
        notes: What is odd about the item without stopping it being scored.
        votes: Each vote's margin for the written assignment, if the system left them. Units are nats unless stated.
        trained_on: Whether a system of this run was trained on the clip, or on one of its sources.
    """

    key: str
    clip: Mixture
    source: Source
    estimate: AudioFile
    mixture: AudioFile
    reference: AudioFile | None
    scores: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    votes: dict[str, float] = field(default_factory=dict)
    vote_units: dict[str, str] = field(default_factory=dict)
    trained_on: bool = False
    ref_text: str = ""
    hyp_text: str = ""

    @property
    def problems(self) -> str:
        if self.estimate.fault:
            return f"{self.estimate.path.name} {self.estimate.fault}"
        by_reason = defaultdict(list)
        for metric, reason in self.failures.items():
            by_reason[reason].append(metric)
        failures = [f"{', '.join(metrics)}: {reason}" for reason, metrics in by_reason.items()]
        return "; ".join([*_oddities(self), *self.notes, *failures])


def find_estimates(mixtures: Sequence[Mixture], folder: Path) -> list[list[Path]]:
    """For each mixture, where its estimates are or should be. A folder with none at all is the wrong folder."""

    def paths(mixture: Mixture) -> list[Path]:
        # Outside the challenge, the files that `lipsplit separate` writes are estimates too.
        prefixes = ["s"] if mixture.track else ["s", "face", "voice"]
        numbers = range(1, len(mixture.sources) + 1)
        options = [[folder / mixture.name / f"{prefix}{n}.wav" for n in numbers] for prefix in prefixes]
        return next((option for option in options if any(map(os.path.exists, option))), options[0])

    found = [paths(mixture) for mixture in mixtures]
    if not any(map(os.path.exists, chain.from_iterable(found))):
        raise InputError(f"{folder}: holds no estimates, such as {found[0][0].absolute()}; infer.py writes them")
    return found


def clip_items(
    clip: Mixture, estimates: Sequence[Path], result: Mapping[str, Any], files: Mapping[Path, AudioFile]
) -> list[Item]:
    items = []
    for number, (source, path) in enumerate(zip(clip.sources, estimates, strict=True), 1):
        reference = files[source.path] if source.path else None
        item = Item(f"{clip.name}/s{number}", clip, source, files[path], files[clip.path], reference)
        item.votes, item.vote_units = result.get("votes", {}).get(path.name, {}), result.get("vote_units", {})
        if path.name in result.get("unseen", []):
            item.notes.append("no face was found in its video")
        items.append(item)
    if "note" in result:
        items[0].notes.append(result["note"])
    return items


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
    return found
