"""Measuring many files: each distinct sound once, from the cache, on all cores or in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lipsplit.errors import first_line
from lipsplit.progress import Progress
from lipsplit.scoring.audio_files import AudioFile
from lipsplit.scoring.cache import ScoreCache, cache_key
from lipsplit.scoring.workers import Failure, Workers
from lipsplit.types import SAMPLE_RATE, Floats

type Request = tuple[AudioFile, ...]
type Network = Callable[[Sequence[Floats]], Sequence[Any]]
USUAL_ITEM_SAMPLES = 15 * SAMPLE_RATE  # Batches of longer items are made smaller, to bound memory.


@dataclass(frozen=True)
class Measure:
    """Something computed from sound. `model` is shown with its results and keys the cache, so it names all settings.

    Attributes:
        function: A function of waves, which runs in a worker process.
        load: Or what makes a network, which runs here on batches of single waves.
    """

    title: str
    model: str
    function: Callable[..., Any] | None = None
    load: Callable[[], Network] | None = None


@dataclass(frozen=True)
class Runner:
    cache: ScoreCache
    workers: Workers
    batch_size: int
    progress: Progress

    def measure(self, measure: Measure, requests: Sequence[Request]) -> list[Any]:
        """A value or a `Failure` for each request. Failures are not cached, since some pass."""
        keys = [cache_key(measure.title, measure.model, *(file.digest for file in files)) for files in requests]
        results, pending = {}, {}
        for key, files in dict(zip(keys, requests, strict=True)).items():
            if (cached := self.cache.get(key)) is None:
                pending[key] = files
            else:
                results[key] = cached
        # The longest go first, so that the cores finish together and batches need little padding.
        jobs = sorted(pending.items(), key=lambda job: -job[1][0].samples)
        if measure.load and jobs:
            computed = self._in_batches(measure.load(), jobs)
        else:
            computed = self.workers.run(partial(_call, measure.function), jobs)
        for done, (key, value) in enumerate(computed, 1):
            if not isinstance(value, Failure | str) and not np.isfinite(value).all():
                value = Failure("the result is not finite")
            if not isinstance(value, Failure):
                self.cache.put(key, value)
            results[key] = value
            self.progress(measure.title, done, len(jobs))
        self.cache.save()
        return [results[key] for key in keys]

    def _in_batches(self, network: Network, jobs: list[tuple[bytes, Request]]) -> Iterator[tuple[bytes, Any]]:
        start = 0
        while start < len(jobs):
            longest = jobs[start][1][0].samples
            size = min(self.batch_size, max(self.batch_size * USUAL_ITEM_SAMPLES // longest, 1))
            keys, requests = zip(*jobs[start : start + size], strict=True)
            yield from zip(keys, _call_batch(network, [files[0] for files in requests]), strict=True)
            start += size


def _call(function: Any, files: Request) -> Any:
    try:
        shortest = min(file.samples for file in files)
        return function(*(file.read()[:shortest] for file in files))
    except Exception as error:  # Whatever a metric raises costs one item, not the run.
        return Failure(first_line(error))


def _call_batch(network: Network, files: Sequence[AudioFile]) -> Sequence[Any]:
    try:
        return network([file.read() for file in files])
    except Exception as error:
        if len(files) == 1:
            return [Failure(first_line(error))]
    return [_call_batch(network, [file])[0] for file in files]
