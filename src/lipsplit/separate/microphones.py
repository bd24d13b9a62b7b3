"""Taking the voices from a microphone each, in place of separating their downmix."""

import logging
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from lipsplit.media.channels import Channel, Profile, loud_level
from lipsplit.media.downmix import MonoSound
from lipsplit.media.recording import Recording
from lipsplit.media.spool import Spool
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.bleed import without_bleed
from lipsplit.separate.streams import Streams, WindowedSeparator
from lipsplit.separate.windows import Windowing
from lipsplit.timeline import around, spans_of
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, STREAMS, Floats

BLOCKS = Windowing(20, 0.5)  # People move, so the filters are fitted anew this often.
PROBE_FRAMES, MOST_PROBES = 4 * FRAME_RATE, 4
LEAST_OVERLAP_FRAMES = 15
AUDIBLE, RIVAL = 0.01, 0.1  # Powers, against a microphone's loud frames and against a louder voice.
TURN_REACH_FRAMES = 5

log = logging.getLogger(__name__)


def microphone_streams(
    recording: Recording, separator: WindowedSeparator, progress: Progress = no_progress
) -> Streams | None:
    """The two streams, if each voice has a channel of its own. `separator` only checks that none has two."""
    if not isinstance(recording.sound, MonoSound) or not (microphones := recording.sound.microphones):
        return None
    voices = _cleaned(microphones, progress)
    power = np.stack([Profile(Channel(0, voices, column)).power for column in range(voices.channels)])
    talking = (power > AUDIBLE * loud_level(power)[:, None]) & (power > RIVAL * power.max(0))
    probes = [voices[span][:, column] for column, frames in enumerate(talking) for span in _busiest(frames)]
    if any(_overlap(streams.sound[:]) for streams in separator.separate(probes)):
        return None
    log.info("%s: the voices are taken from its %d microphones", recording.name, len(microphones))
    return Streams(voices if voices.channels == STREAMS else _in_two_streams(voices, talking), [])


def _cleaned(microphones: Mapping[Channel, float], progress: Progress) -> Spool:
    voices, tail = Spool(len(microphones)), np.zeros((0, len(microphones)), np.float32)
    spans, levels = BLOCKS.spans(len(next(iter(microphones)))), np.sqrt(list(microphones.values()), dtype=np.float32)
    for done, span in enumerate(spans):
        progress("Cancelling bleed", done, len(spans))
        block = np.stack([microphone[span] for microphone in microphones], axis=1)
        block = without_bleed((block / levels).T.astype(np.float32)).T * levels
        block[: len(tail)] += (tail - block[: len(tail)]) * np.linspace(1, 0, len(tail))[:, None]
        kept = spans[done + 1].start - span.start if span is not spans[-1] else len(block)
        voices.append(block[:kept])
        tail = block[kept:]
    return voices


def _busiest(talking: NDArray[np.bool_]) -> list[slice]:
    """Where a microphone has the fewest pauses, which is where two people on it would overlap."""
    starts = np.arange(0, len(talking), PROBE_FRAMES)
    busiest = starts[np.argsort(-np.add.reduceat(talking.astype(int), starts))[:MOST_PROBES]]
    return [slice(start * SAMPLES_PER_FRAME, (start + PROBE_FRAMES) * SAMPLES_PER_FRAME) for start in busiest]


def _overlap(streams: Floats) -> bool:
    """Whether (samples, 2) hold two voices at once. The halves of one voice that was split are correlated."""
    frames = streams[: len(streams) // SAMPLES_PER_FRAME * SAMPLES_PER_FRAME].reshape(-1, SAMPLES_PER_FRAME, STREAMS)
    power = np.square(frames, dtype=np.float64).sum(1)  # (frames, 2)
    correlation = frames.prod(2).sum(1) / np.sqrt(power.prod(1) + 1e-60)
    both = (power.min(1) > RIVAL * power.max(1)) & (power.sum(1) > AUDIBLE * loud_level(power.sum(1)))
    return bool(both.sum() >= LEAST_OVERLAP_FRAMES and np.median(correlation[both]) < 0.3)


def _in_two_streams(voices: Spool, talking: NDArray[np.bool_]) -> Spool:
    """Each turn goes to the stream that is less busy. Between its turns a microphone stays where it was."""
    widened = around(talking, TURN_REACH_FRAMES).any(-1)
    places, busy = np.zeros(talking.shape, np.int8), np.zeros((STREAMS, talking.shape[1]))
    last_places = [index % STREAMS for index in range(len(talking))]
    for start, stop, index in sorted((*span, index) for index, row in enumerate(widened) for span in spans_of(row)):
        crowding = busy[:, start:stop].sum(1)
        place = last_places[index] = min(range(STREAMS), key=lambda to: (crowding[to], to != last_places[index]))
        busy[place, start:stop] += 1
        places[index, start:] = place
    streams = Spool(STREAMS)
    for start in range(0, talking.shape[1], 60 * FRAME_RATE):
        block = voices[start * SAMPLES_PER_FRAME : (start + 60 * FRAME_RATE) * SAMPLES_PER_FRAME]
        chosen = places[:, start : start + 60 * FRAME_RATE].repeat(SAMPLES_PER_FRAME, axis=1).T[: len(block)]
        streams.append(np.stack([(block * (chosen == to)).sum(1) for to in range(STREAMS)], axis=1))
    return streams
