"""Keeping the turns of a meeting that are clean enough to be references."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lipsplit.data.sound_files import opened, resampled
from lipsplit.dave_corpus.meetings import Meeting, read_turns
from lipsplit.dave_corpus.settings import ScreeningSettings
from lipsplit.dave_corpus.shards import ShardSound, ShardSpec
from lipsplit.timeline import spans_of
from lipsplit.types import SAMPLE_RATE, Floats

FRAME = SAMPLE_RATE // 40  # 25 ms
SILENT_DB = 20  # Under the loud frames.


class SpeechQuality(NamedTuple):
    snr_db: float
    silence: float
    longest_pause_seconds: float


def frames_of(wave: Floats) -> Floats:
    return wave[: len(wave) // FRAME * FRAME].reshape(-1, FRAME)


def measure(wave: Floats) -> SpeechQuality:
    """The SNR is the 90th percentile of the frames' energy over the 10th. Digital silence is not a quiet room."""
    energies = frames_of(wave).var(1, dtype=np.float64)
    quiet, loud = np.percentile(energies[energies > 0], [10, 90]) if energies.any() else (1.0, 1.0)
    silent = energies < loud * 10 ** (-SILENT_DB / 10)
    pause = max((stop - start for start, stop in spans_of(silent)), default=0)
    return SpeechQuality(10 * np.log10(loud / quiet), silent.mean(), pause * FRAME / SAMPLE_RATE)


def screening_spec(meeting: Meeting, limits: ScreeningSettings) -> ShardSpec:
    inputs = [path for microphone in meeting.microphones for path in (microphone.audio, microphone.grid)]
    return ShardSpec(partial(_screen, meeting, limits), (meeting.corpus, limits), inputs)


def _screen(meeting: Meeting, limits: ScreeningSettings) -> Iterator[ShardSound | str]:
    """A turn is dropped for the first limit that it misses."""
    turns = read_turns(meeting)
    for path in dict.fromkeys(microphone.audio for microphone in meeting.microphones):
        with opened(path) as file:
            for turn in (turn for turn in turns if turn.audio == path):
                start, stop = round(turn.start * file.samplerate), round(turn.stop * file.samplerate)
                if not turn.alone:
                    yield "overlapped"
                elif not limits.seconds[0] <= (stop - start) / file.samplerate <= limits.seconds[1]:
                    yield "too short or long"
                elif stop > file.frames + FRAME or start >= file.frames:
                    yield "past the recording's end"
                else:
                    file.seek(start)
                    # One microphone: the mean of an array's would be a comb filter.
                    wave = resampled(file.read(stop - start, "float32", always_2d=True)[:, 0], file.samplerate)
                    origin = f"{path.name} from {turn.start:.3f} s to {turn.stop:.3f} s"
                    yield _fault(wave, limits) or ShardSound(wave, origin, turn.speaker)


def _fault(wave: Floats, limits: ScreeningSettings) -> str | None:
    if not np.isfinite(wave).all():
        return "not finite"
    quality = measure(wave)
    if quality.snr_db <= limits.least_snr_db:
        return "noisy"
    if quality.silence >= limits.most_silence or quality.longest_pause_seconds > limits.longest_pause_seconds:
        return "too much silence"
    return None
