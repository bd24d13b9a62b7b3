"""Running a separator over recordings of any length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import nn

from lipsplit.errors import ModelError
from lipsplit.media.spool import Spool
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.level import match_mixture_level
from lipsplit.separate.windows import Seam, Stitcher, Windowing, whole_steps
from lipsplit.types import SAMPLE_RATE, STREAMS, Floats, Sound, padded_span

# On a CPU, larger batches fall out of the cache and are slower.
BATCH_SECONDS = {"cpu": 4, "cuda": 64}
ROUND_SECONDS = {"cpu": 16, "cuda": 1024}


@dataclass(frozen=True)
class Streams:
    """Two unassigned voices, (samples, 2), and the places where they may have changed over."""

    sound: Sound
    seams: Sequence[Seam]


@dataclass(frozen=True)
class WindowedSeparator:
    model: nn.Module
    windowing: Windowing
    device: torch.device

    def separate(self, sounds: Sequence[Sound], progress: Progress = no_progress, pad: bool = False) -> list[Streams]:
        """The streams of each sound, whatever else is in its batch.

        With `pad`, a sound shorter than a window is padded to a quarter of a second, so that more share a batch.
        """
        plans = [self.windowing.spans(len(sound)) for sound in sounds]
        stitchers, spools = [Stitcher(spans) for spans in plans], [Spool(STREAMS) for _ in sounds]
        windows = ((index, span) for index, spans in enumerate(plans) for span in spans)
        per_round = max(int(ROUND_SECONDS.get(self.device.type, 16) / self.windowing.seconds), 1)
        done, total = 0, sum(map(len, plans))
        progress("Separating voices", done, total)
        while chosen := list(islice(windows, per_round)):
            mixtures = [sounds[index][span] for index, span in chosen]
            for (index, _), streams in zip(chosen, self._separate_windows(mixtures, pad), strict=True):
                spools[index].append(stitchers[index].add(streams).T)
            progress("Separating voices", done := done + len(chosen), total)
        return [Streams(spool, stitcher.seams) for spool, stitcher in zip(spools, stitchers, strict=True)]

    def _separate_windows(self, mixtures: list[Floats], pad: bool) -> list[Floats]:
        by_length = defaultdict(list)
        for index, mixture in enumerate(mixtures):
            by_length[whole_steps(len(mixture)) if pad else len(mixture)].append(index)
        separated: dict[int, Floats] = {}
        for length, indices in by_length.items():
            size = max(BATCH_SECONDS.get(self.device.type, 4) * SAMPLE_RATE // length, 1)
            for batch in (indices[start : start + size] for start in range(0, len(indices), size)):
                streams = self._forward(np.stack([padded_span(mixtures[index], 0, length) for index in batch]))
                separated.update(zip(batch, streams, strict=True))
        return [separated[index][:, : len(mixture)] for index, mixture in enumerate(mixtures)]

    @torch.inference_mode()
    def _forward(self, batch: Floats) -> Floats:
        mixtures = torch.from_numpy(batch)
        estimates = self.model(mixtures.to(self.device)).cpu()
        if estimates.shape != (len(batch), STREAMS, batch.shape[1]):
            raise ModelError(f"the separator gives {tuple(estimates.shape)} for {batch.shape}, not {STREAMS} voices")
        if not torch.isfinite(estimates).all():
            raise ModelError("the separator gives samples that are not finite")
        return match_mixture_level(estimates, mixtures).numpy()
