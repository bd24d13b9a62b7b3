"""Reading a clip of the challenge for a pipeline: the mixture, the videos and their landmarks, and nothing else."""

from dataclasses import replace
from pathlib import Path

from lipsplit.data.corpora.challenge import SPEAKERS, read_landmarks
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.types import Clip, FaceTrack


def read_clip(folder: Path, pipeline: Pipeline) -> Clip:
    def face(speaker: str) -> FaceTrack:
        video = VideoFrames(folder / f"{speaker}.mp4")
        given = read_landmarks(folder / f"{speaker}.pkl")
        found = replace(given, source=video) if given else pipeline.tracker.track_one(video)
        return pipeline.landmarks(found) if pipeline.landmarks else found

    return Clip(read_sound(folder / "mix.wav")[:], [face(speaker) for speaker in SPEAKERS])
