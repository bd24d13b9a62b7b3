"""The corpus's sounds, a few to a file. A file is named after what it was made from, so a rerun finds it done."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lipsplit.data.preparation import in_workers
from lipsplit.data.stored_corpus import FORMAT_VERSION, SOUND, SOUNDS_FOLDER, StoredCorpus
from lipsplit.errors import InputError, LipsplitError
from lipsplit.files import atomic_path, write_json
from lipsplit.progress import Progress
from lipsplit.types import Floats


class ShardSound(NamedTuple):
    """A sound to be stored. `origin` says where the wave came from, for a person to read."""

    wave: Floats
    origin: str
    speaker: str = ""


class ShardSpec(NamedTuple):
    """How to make a shard, which depends only on `settings` and `inputs`.

    `make` gives its sounds, or the reason for each that it drops.
    """

    make: Callable[[], Iterable[ShardSound | str]]
    settings: Any
    inputs: Sequence[Path] = ()


@dataclass(frozen=True)
class Shard:
    """A file of sounds. `sounds` has the `samples`, `origin` and `speaker` of each, in order."""

    file: str
    sounds: list[dict[str, Any]]
    dropped: dict[str, int]


@dataclass
class ShardStore:
    """Numbers the sounds of a corpus as they are added."""

    folder: Path
    workers: int
    progress: Progress
    files: list[str] = field(default_factory=list)
    speakers: dict[str, int] = field(default_factory=dict)
    rows: list[tuple[int, int, int, int]] = field(default_factory=list)

    def fill(self, specs: Sequence[ShardSpec], stage: str) -> list[Shard | InputError]:
        """Makes what is not there yet. An input that cannot be read spoils only its own shard."""
        results: list[Shard | InputError] = []
        fill = partial(_fill, self.folder / SOUNDS_FOLDER)
        for result in in_workers(fill, specs, min(self.workers, len(specs))):
            if isinstance(result, LipsplitError) and not isinstance(result, InputError):
                raise result
            results.append(result)
            self.progress(stage, len(results), len(specs))
        return results

    def add(self, shards: Iterable[Shard | InputError]) -> list[int]:
        """The numbers of their sounds."""
        first = len(self.rows)
        for shard in shards:
            if isinstance(shard, InputError):
                raise shard
            start = 0
            for sound in shard.sounds:
                speaker = self.speakers.setdefault(sound["speaker"], len(self.speakers))
                self.rows.append((len(self.files), start, start + sound["samples"], speaker))
                start += sound["samples"]
            self.files.append(shard.file)
        return list(range(first, len(self.rows)))

    def corpus(self, draws: dict[str, np.ndarray] | None = None) -> StoredCorpus:
        return StoredCorpus(self.folder, self.files, list(self.speakers), np.array(self.rows, SOUND), draws or {})

    def remove_unused(self) -> None:
        """What attempts with other settings left."""
        used = {Path(name).stem for name in self.files}
        for path in (self.folder / SOUNDS_FOLDER).iterdir():
            if path.name.partition(".")[0] not in used:
                path.unlink()


def _fill(folder: Path, spec: ShardSpec) -> Shard:
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None for path in spec.inputs]
    name = hashlib.sha256(repr((FORMAT_VERSION, spec.settings, spec.inputs, stamps)).encode()).hexdigest()[:24]
    waves, listing = folder / f"{name}.f16", folder / f"{name}.json"
    if not (waves.exists() and listing.exists()):
        sounds, dropped = [], Counter[str]()
        with atomic_path(waves) as scratch, scratch.open("wb") as file:
            for result in spec.make():
                if isinstance(result, str):
                    dropped[result] += 1
                else:
                    file.write(result.wave.astype("<f2").tobytes())
                    sounds.append({"samples": len(result.wave), "origin": result.origin, "speaker": result.speaker})
        write_json(listing, {"sounds": sounds, "dropped": dropped})
    return Shard(waves.name, **json.loads(listing.read_bytes()))
