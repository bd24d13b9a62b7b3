"""Running a separator over recordings of any length."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import batched
from typing import Literal, cast

import numpy as np
import torch
from torch import nn

from lipsplit.errors import ConfigError, ModelError
from lipsplit.media.spool import Spool
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.level import match_mixture_level
from lipsplit.separate.windows import Stitcher, WindowBoundary, Windowing, whole_steps
from lipsplit.types import SAMPLE_RATE, STREAMS, Floats, Sound, padded_span

# On a CPU, larger batches fall out of the cache and are slower.
BATCH_SECONDS = {"cpu": 4, "cuda": 64}
# Windows wait for their round to end, so rounds are longer where many short clips must find others as long.
ROUND_SECONDS = {"cpu": 8, "cuda": 1024}
MAX_WORKERS = 8  # Each holds the activations of a window.


@dataclass(frozen=True)
class Streams:
    """Two unassigned voices, (samples, 2), and the places where they may have changed over."""

    sound: Sound
    boundaries: Sequence[WindowBoundary]


@dataclass(frozen=True)
class WindowedSeparator:
    """Continuous speech separation: runs a network on overlapping windows, and stitches its outputs.

    `precision` is "fp32", "bf16", or "auto" for bf16 on hardware that is built for it. With no `model`, a pipeline
    takes only streams that are given to it.
    """

    model: nn.Module | None
    windowing: Windowing
    device: torch.device
    precision: Literal["fp32", "bf16", "auto"] = "fp32"

    def separate(self, sounds: Sequence[Sound], progress: Progress = no_progress, pad: bool = False) -> list[Streams]:
        """The streams of each sound, whatever else is in its batch.

        With `pad`, a sound shorter than a window is padded to a quarter of a second, so that more share a batch.
        """
        if self.model is None:
            raise ConfigError("this pipeline was loaded with no separator, so it needs the streams")
        plans = [self.windowing.spans(len(sound)) for sound in sounds]
        stitchers, spools = [Stitcher(spans) for spans in plans], [Spool(STREAMS) for _ in sounds]
        windows = ((index, span) for index, spans in enumerate(plans) for span in spans)
        done, total = 0, sum(map(len, plans))
        workers = worker_count(self.device, total)
        per_round = workers * max(int(ROUND_SECONDS.get(self.device.type, 8) / self.windowing.seconds), 1)
        progress("Separating voices", done, total)
        with sharing_cores(workers) as pool:
            for chosen in batched(windows, per_round, strict=False):
                mixtures = [sounds[index][span] for index, span in chosen]
                for (index, _), streams in zip(chosen, self._separate_windows(mixtures, pad, pool), strict=True):
                    spools[index].append(stitchers[index].add(streams).T)
                done += len(chosen)
                progress("Separating voices", done, total)
        return [Streams(spool, stitcher.boundaries) for spool, stitcher in zip(spools, stitchers, strict=True)]

    def _separate_windows(self, mixtures: list[Floats], pad: bool, pool: Executor) -> list[Floats]:
        by_length = defaultdict(list)
        for index, mixture in enumerate(mixtures):
            by_length[whole_steps(len(mixture)) if pad else len(mixture)].append(index)
        pending = []
        for length, indices in by_length.items():
            size = max(BATCH_SECONDS.get(self.device.type, 4) * SAMPLE_RATE // length, 1)
            for batch in batched(indices, size, strict=False):
                stacked = np.stack([padded_span(mixtures[index], 0, length) for index in batch])
                pending.append((batch, pool.submit(self._forward_as_fits, stacked)))
        separated = {index: row for batch, rows in pending for index, row in zip(batch, rows.result(), strict=True)}
        return [separated[index][:, : len(mixture)] for index, mixture in enumerate(mixtures)]

    def _forward_as_fits(self, batch: Floats) -> Floats:
        """A small GPU, or a large separator, takes the batch in halves."""
        if len(batch) == 1:
            return self._forward(batch)
        # The halves run outside the handler, whose traceback would keep the failed attempt's tensors alive.
        with suppress(torch.OutOfMemoryError):
            return self._forward(batch)
        return np.concatenate([self._forward_as_fits(half) for half in np.array_split(batch, 2)])

    @torch.inference_mode()
    def _forward(self, batch: Floats) -> Floats:
        mixtures = torch.from_numpy(batch)
        use_bf16 = has_native_bf16(self.device) if self.precision == "auto" else self.precision == "bf16"
        with torch.autocast(self.device.type, torch.bfloat16, enabled=use_bf16):
            estimates = cast(nn.Module, self.model)(mixtures.to(self.device, copy=True))
        found = tuple(estimates.shape) if isinstance(estimates, torch.Tensor) else type(estimates).__name__
        if found != (len(batch), STREAMS, batch.shape[1]):
            raise ModelError(f"the separator gives {found} for {batch.shape}, not a tensor (batch, {STREAMS}, samples)")
        estimates = estimates.cpu()
        if not torch.isfinite(estimates).all():
            raise ModelError("the separator gives samples that are not finite")
        return match_mixture_level(estimates, mixtures).numpy()


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def worker_count(device: torch.device, windows: int) -> int:
    """A window is too small to keep several cores busy, so on a CPU each core takes windows of its own."""
    return max(min(torch.get_num_threads(), MAX_WORKERS, windows), 1) if device.type == "cpu" else 1


@contextmanager
def sharing_cores(workers: int) -> Iterator[ThreadPoolExecutor]:
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
