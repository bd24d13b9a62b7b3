"""Fingerprints of recordings, by which scoring recognises what some weights were trained on.

A source recurs in other mixtures, under other names, at other gains and cut to other lengths. So its fingerprint is
where its waveform peaks near its start, and also the corpus's id for it if there is one.
"""

from collections.abc import Iterable, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product

import numpy as np

from lipsplit.data.records import Mixture, Source
from lipsplit.data.sound_files import opened, read_frames, resampled
from lipsplit.errors import InputError
from lipsplit.progress import Progress, no_progress
from lipsplit.types import SAMPLE_RATE, padded_span

SEGMENTS, SEGMENT_SAMPLES = 12, 2000  # 1.5 s
PEAKS = 4  # About 50 bits, so that a million sources have no two alike by chance.


def fingerprints(sources: Iterable[Source], progress: Progress = no_progress) -> set[str]:
    """What to store with weights that are trained on these sources. One that cannot be read has only its id."""
    distinct = list({source.utterance or source.path or id(source): source for source in list(sources)}.values())
    found = {source.utterance for source in distinct}
    with ThreadPoolExecutor(8) as threads:
        for done, peaks in enumerate(threads.map(_peaks, distinct, buffersize=256), 1):
            found.add(_key(samples[0] for samples in peaks[:PEAKS]) if len(peaks) >= PEAKS else "")
            progress("Recording what is trained on", done, len(distinct))
    return found - {""}


def is_trained_on(mixture: Mixture, known: Set[str]) -> bool:
    """Whether the mixture itself, or any of its sources, has one of the `known` fingerprints."""
    for source in (*mixture.sources, Source(mixture.sound)):
        if source.utterance in known:
            return True
        # Rounding can reorder two samples or two segments that are nearly as loud, so the runners-up are tried too.
        for segments in combinations(_peaks(source)[: PEAKS + 1], PEAKS):
            if any(_key(samples) in known for samples in product(*segments)):
                return True
    return False


def _key(samples: Iterable[int]) -> str:
    return "".join(f"{sample:04x}" for sample in sorted(samples))


def _peaks(source: Source) -> list[list[int]]:
    """For each segment that is not silent, from the loudest down: the places of its two largest samples."""
    length = SEGMENTS * SEGMENT_SAMPLES
    try:
        if source.path:
            with opened(source.path) as file:
                frames = read_frames(file, source.path, length * file.samplerate // SAMPLE_RATE)
                opening = resampled(frames.mean(1), file.samplerate)
        else:
            opening = np.zeros(0, np.float32) if source.sound is None else source.sound[:length]
    except InputError:
        return []
    levels = np.abs(padded_span(opening, 0, length)).reshape(SEGMENTS, SEGMENT_SAMPLES)
    loudest, peaks = levels.max(1), []
    for segment in np.argsort(-loudest, kind="stable")[: np.count_nonzero(loudest)]:
        first = levels[segment].argmax()
        levels[segment, first] = 0
        peaks.append([int(segment * SEGMENT_SAMPLES + place) for place in (first, levels[segment].argmax())])
    return peaks
