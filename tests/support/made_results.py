"""Results whose every frame is known, made without any model."""

import numpy as np
import soundfile

from lipsplit.associate.assignment import NOBODY, Assignment, VoteSummary
from lipsplit.enhance.chain import Enhancement
from lipsplit.media.recording import Recording
from lipsplit.results.result import Result
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME, FaceTrack, Person

# (stream, owner, start, end, confidence): two people who overlap, and later one who is not seen.
TALK = [(0, 0, 0.4, 3.0, 0.98), (1, 1, 2.0, 5.0, 0.97), (0, 0, 6.0, 7.0, 0.6), (1, NOBODY, 8.0, 9.0, 0.95)]


def made_result(turns=TALK, seconds=10, people=2, gain=None, recording=None):
    """Each turn is noise in its stream. A stream stays with its owner until its next turn."""
    frames = round(seconds * FRAME_RATE)
    owners, confidence = np.indices((2, frames))[0] % people, np.full((2, frames), 0.99)
    activity = np.zeros((2, frames), np.float32)
    for stream, owner, start, end, sure in sorted(turns, key=lambda turn: turn[2]):
        span = slice(round(start * FRAME_RATE), round(end * FRAME_RATE))
        owners[stream, max(span.start - 2, 0) :], activity[stream, span], confidence[stream, span] = owner, 1, sure
    noise = np.random.default_rng(0).standard_normal((frames * SAMPLES_PER_FRAME, 2), np.float32)
    streams = 0.05 * noise * activity.repeat(SAMPLES_PER_FRAME, axis=1).T
    corners = np.linspace(0, 80, 68, dtype=np.float32)[None, :, None].repeat(frames, 0).repeat(2, 2)
    faces = [Person([FaceTrack(corners + 90 * index, np.ones(frames, np.float32))]) for index in range(people)]
    assignment = Assignment(owners, confidence, activity, [VoteSummary({"lips": 1.0}, 0)] * people)
    recording = recording or Recording(streams.sum(1))
    return Result.from_assignment(recording, streams, faces, assignment, {"pipeline": "made"}, Enhancement(gain=gain))


def stretch(result, stream, start, end):
    """What one stream holds between two times, and silence around it."""
    wave, span = np.zeros(len(result.streams), np.float32), slice(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
    wave[span] = result.streams[span, stream]
    return wave


def heard(folder, file):
    return soundfile.read(folder / file, dtype="float32")[0]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
