"""The corpus's random draws. Each item's depend only on the seed, its subset and its number."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lipsplit.data.rendering import plain_draws
from lipsplit.dave_corpus.settings import DaveCorpusSettings
from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.types import SAMPLE_RATE, STREAMS, Floats

MOST_TRIES = 2000


def generator(seed: int, purpose: str, number: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), number])


@dataclass
class SpeechPool:
    """Stored sounds to pair. For each: its number, its speaker's and, where voices are compared, a unit vector.

    Attributes:
        too_similar: How many pairs have been refused for their voices.
    """

    name: str
    sounds: np.ndarray
    speakers: np.ndarray
    embeddings: Floats | None = None
    most_similar: float = 1.0
    too_similar: int = 0

    def pair(self, random: np.random.Generator) -> np.ndarray:
        for _ in range(MOST_TRIES if len(self.sounds) else 0):
            first, second = chosen = random.integers(len(self.sounds), size=STREAMS)
            if self.speakers[first] == self.speakers[second]:
                continue
            if self.embeddings is None or self.embeddings[first] @ self.embeddings[second] <= self.most_similar:
                return self.sounds[chosen]
            self.too_similar += 1
        if (speakers := len(set(self.speakers))) < STREAMS or self.embeddings is None:
            raise InputError(f"{self.name}: has {speakers} speakers, and too little of a second to pair them")
        raise InputError(
            f"{self.name}: {MOST_TRIES} pairs in a row of its {speakers} speakers sound alike; "
            f"add speakers, or raise corpus.pairing.most_similar from {self.most_similar}"
        )

    def part(self, name: str, chosen: np.ndarray) -> SpeechPool:
        embeddings = None if self.embeddings is None else self.embeddings[chosen]
        return SpeechPool(name, self.sounds[chosen], self.speakers[chosen], embeddings, self.most_similar)


def hold_out_speakers(pool: SpeechPool, settings: DaveCorpusSettings) -> tuple[SpeechPool, SpeechPool]:
    """Those for training, and those for the synthetic test set."""
    speakers, wanted = np.unique(pool.speakers), settings.synthetic
    count = max(math.ceil(wanted.test_speaker_share * len(speakers)), STREAMS) if wanted.test_count else 0
    if count and len(speakers) < count + STREAMS:
        raise InputError(
            f"{pool.name}: has {len(speakers)} speakers, too few to hold {count} out; set corpus.synthetic.test_count=0"
        )
    held = np.isin(pool.speakers, generator(settings.seed, "speakers").permutation(speakers)[:count])
    return pool.part(pool.name, ~held), pool.part("the speech held out by corpus.synthetic.test_speaker_share", held)


def draw_synthetic(
    subset: str,
    count: int,
    pool: SpeechPool,
    lengths: np.ndarray,
    responses: Sequence[int],
    noises: Sequence[int],
    settings: DaveCorpusSettings,
    progress: Progress,
) -> np.ndarray:
    """`lengths` are those of all stored sounds. `responses` has each room's two in turn."""
    draws = plain_draws(count)
    for index, draw in enumerate(draws):
        random = generator(settings.seed, subset, index)
        draw["voices"] = voices = pool.pair(random)
        draw["samples"] = samples = round(random.uniform(*settings.synthetic.seconds) * SAMPLE_RATE)
        draw["starts"] = [random.integers(max(lengths[voice] - samples, 0) + 1) for voice in voices]
        draw["gain_db"] = random.uniform(*settings.synthetic.gain_db)
        if random.random() < settings.rooms.share:
            first = STREAMS * int(random.integers(len(responses) // STREAMS))
            draw["responses"] = responses[first : first + STREAMS]
        if noises:
            draw["noise"] = noise = noises[int(random.integers(len(noises)))]
            draw["noise_start"] = random.integers(max(lengths[noise] - samples, 0) + 1)
            draw["snr_db"] = random.uniform(*settings.noise.snr_db)
        if index % 1000 == 0 or index == count - 1:
            progress(f"Drawing {subset}", index + 1, count)
    return draws


def draw_remix(count: int, pool: SpeechPool, lengths: np.ndarray, seed: int) -> np.ndarray:
    """Two sources added as they are, for as long as both last."""
    draws = plain_draws(count)
    for index, draw in enumerate(draws):
        draw["voices"] = voices = pool.pair(generator(seed, "remix", index))
        draw["samples"] = lengths[voices].min()
    return draws


def given_draws(sounds: Sequence[int], lengths: np.ndarray) -> np.ndarray:
    """`sounds` has each item's mixture and references in turn."""
    items = np.array(sounds, int).reshape(-1, 1 + STREAMS)
    draws = plain_draws(len(items))
    draws["mixture"], draws["voices"], draws["samples"] = items[:, 0], items[:, 1:], lengths[items[:, 0]]
    return draws
