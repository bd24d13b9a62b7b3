"""An item is one source of one clip: its files, its scores, and whatever went wrong."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lipsplit.data.records import Mixture, Source
from lipsplit.data.sound_files import opened, read_frames, resampled
from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.types import SAMPLE_RATE, Floats

SILENT_PEAK = 1e-4  # -80 dB, or three steps of 16-bit audio.
FAULTS = ("missing", "corrupt", "silent")


@dataclass(frozen=True)
class AudioFile:
    """What an audio file holds, or what is wrong with it.

    Attributes:
        status: ok, silent, missing or corrupt. For the last two, `fault` says why and the rest means nothing.
        digest: Of the samples and not of the file, since a float WAV holds the time at which it was written.
    """

    path: Path
    status: str
    fault: str = ""
    digest: str = ""
    frames: int = 0
    rate: int = SAMPLE_RATE
    channels: int = 1
    encoding: tuple[str, str] = ("", "")

    @property
    def samples(self) -> int:
        """The length of what `read` returns."""
        return -(-self.frames * SAMPLE_RATE // self.rate)

    def read(self) -> Floats:
        """The sound, mono at 16 kHz."""
        now, frames = _decode(self.path)
        if now.digest != self.digest:
            raise InputError(f"{self.path}: changed while it was being scored")
        return resampled(frames.mean(1), self.rate)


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


def inspect_files(paths: Iterable[Path], progress: Progress) -> dict[Path, AudioFile]:
    distinct, found = dict.fromkeys(paths), {}
    with ThreadPoolExecutor(4) as threads:
        for file in threads.map(lambda path: _decode(path)[0], distinct, buffersize=64):
            found[file.path] = file
            progress("Reading", len(found), len(distinct))
    return found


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


def read_result(estimates: Sequence[Path]) -> dict[str, Any]:
    """What scoring uses of the `result.json` beside a clip's estimates. If it is damaged, only a `note` says so."""
    try:
        result = json.loads(estimates[0].with_name("result.json").read_bytes())
        # Another system's file of that name is none of our business.
        if not isinstance(result, dict) or "format_version" not in result:
            return {}
        votes = {face["file"]: (face.get("votes") or {}).items() for face in result["faces"]}
        return {
            "votes": {file: {name: float(margin or 0) for name, margin in own} for file, own in votes.items()},
            "vote_units": dict(result.get("vote_units", {})),
            "models": dict(result.get("models", {})),
            "assigned": result.get("assigned", True),
            "unseen": list(result.get("unseen", [])),
        }
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return {"note": f"the votes in result.json cannot be read ({error})"}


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


def _decode(path: Path) -> tuple[AudioFile, Floats]:
    """The file's description, and its samples as (frames, channels)."""
    try:
        with opened(path) as file:
            frames, rate, encoding = read_frames(file, path), file.samplerate, (file.format, file.subtype)
    except InputError as error:
        status = "corrupt" if path.exists() else "missing"
        return AudioFile(path, status, str(error).removeprefix(f"{path}: ")), np.zeros((0, 1), np.float32)
    digest = hashlib.sha256(f"{rate} {frames.shape}".encode())
    digest.update(frames.data)
    status = "silent" if np.abs(frames).max(initial=0) < SILENT_PEAK else "ok"
    return AudioFile(path, status, "", digest.hexdigest(), len(frames), rate, frames.shape[1], encoding), frames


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
