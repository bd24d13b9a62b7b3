"""Streams that another separator made."""

import logging
from collections.abc import Sequence

import numpy as np

from lipsplit.errors import InputError
from lipsplit.media.spool import Spool
from lipsplit.separate.level import RIDGE
from lipsplit.separate.streams import Streams
from lipsplit.types import SAMPLE_RATE, STREAMS, Floats, Sound, padded_span

BLOCK_SAMPLES = 1 << 20
LENGTH_SLACK_SECONDS = 0.5  # Codecs pad, separators round, and a picture may outlast its sound.
LEAST_EXPLAINED = 0.1  # Of the mixture's power. Below it, the streams are not in phase with the mixture.

log = logging.getLogger(__name__)


def given_streams(mixture: Sound, streams: Sequence[Sound], names: Sequence[str] = ("stream 1", "stream 2")) -> Streams:
    """Two mono sounds as the streams of `mixture`, each with the gain and sign that it has there."""
    if len(streams) != STREAMS:
        raise InputError(f"a recording has {STREAMS} streams, one for each voice at a time, not {len(streams)}")
    for stream, name in zip(streams, names, strict=True):
        if abs(len(stream) - len(mixture)) > LENGTH_SLACK_SECONDS * SAMPLE_RATE:
            seconds = f"{len(stream) / SAMPLE_RATE:.1f} s, and the recording {len(mixture) / SAMPLE_RATE:.1f} s"
            raise InputError(f"{name}: lasts {seconds}; a stream must cover the whole recording")

    def block(sounds: Sequence[Sound], start: int) -> Floats:
        """(samples, sounds), as long as the mixture is from `start`."""
        length = min(BLOCK_SAMPLES, len(mixture) - start)
        return np.stack([padded_span(sound[start : start + length], 0, length) for sound in sounds], 1)

    starts, gram = range(0, len(mixture), BLOCK_SAMPLES), np.zeros((STREAMS + 1, STREAMS + 1))
    for start in starts:
        columns = block([*streams, mixture], start).astype(np.float64)
        gram += columns.T @ columns
    if not np.isfinite(gram).all():
        raise InputError(f"{' and '.join(names)}: have samples that are not finite")
    # The joint least-squares fit of `match_mixture_level`, once for the whole recording.
    among, with_mixture = gram[:-1, :-1], gram[:-1, -1]
    gains = np.linalg.solve(among + (RIDGE * among.trace() + 1e-30) * np.eye(STREAMS), with_mixture)
    if gains @ with_mixture < LEAST_EXPLAINED * gram[-1, -1]:
        log.warning(
            "%s do not add up to the recording, so they keep their own levels. Are they of this one, and in step?",
            " and ".join(names),
        )
        gains = np.ones(STREAMS)
    sound = Spool(STREAMS)
    for start in starts:
        sound.append(block(streams, start) * gains.astype(np.float32))
    return Streams(sound, [])
