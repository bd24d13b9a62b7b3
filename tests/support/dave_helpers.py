"""Talkers whose lips follow their sound, and a small dev set of them."""

import json
import pickle
from dataclasses import dataclass

import numpy as np
import soundfile
from scenes import Picture, save

from lipsplit.associate.votes.base import Evidence
from lipsplit.demo.speech import STEP, talk
from lipsplit.types import SAMPLES_PER_FRAME, Clip, FaceTrack

SHAPE = np.random.default_rng(0).uniform(14, 50, (68, 2)).astype(np.float32)
SHAPE[48:] = 32, 40
LOWER_LIP = [55, 56, 57, 58, 59, 65, 66, 67]


@dataclass
class Frames:
    images: np.ndarray

    def frames(self, start=0):
        return iter(self.images[start:])


def talker(number, seconds, *turns):
    """A wave, and a face whose lips open with it. Its landmarks shake a little, as a tracker's do."""
    speech, rng = talk(seconds, list(turns), 100 + 17 * (number % 8), seed=number + 1), np.random.default_rng(number)
    opening = speech.opening[np.arange(SAMPLES_PER_FRAME // 2, len(speech.wave), SAMPLES_PER_FRAME) // STEP]
    landmarks = SHAPE + rng.normal(0, 0.01, (len(opening), 68, 2)).astype(np.float32)
    landmarks[:, LOWER_LIP, 1] += 4 * opening[:, None]
    images = rng.integers(0, 255, (len(opening), 8, 8, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    return speech.wave, FaceTrack.from_landmarks(landmarks, Frames(images))


def meeting(*talkers):
    """The clip, and its true streams."""
    streams = np.stack([wave for wave, _ in talkers])
    return Clip(streams.sum(0), [face for _, face in talkers]), streams


@dataclass(frozen=True)
class Fixed:
    """A scorer that gives these (streams, faces) values."""

    values: object
    weight: float = 1.0
    needs_voices: bool = False

    def score(self, clip, streams):
        values = np.array(self.values, np.float32)[:, :, None, None].repeat(clip.frames, -1)
        return Evidence(values, np.float32(self.weight))


def make_dev_set(root):
    """Five remixes, and six recordings that differ from them by a hiss."""
    entries = {"remix": [], "mix": []}
    for number, scene in enumerate(["remix"] * 5 + ["mix"] * 6):
        talkers = talker(2 * number, 1.4, (0.05, 1.0)), talker(2 * number + 1, 1.4, (0.5, 1.38))
        name = f"{2 * number:06}_{2 * number + 1:06}" if scene == "remix" else f"{number:06}"
        entries[scene].append({"mix_id": name, "s1_speaker": "A", "s2_speaker": "B"})
        (folder := root / "track1/dev" / scene / name).mkdir(parents=True)
        mixture = talkers[0][0] + talkers[1][0]
        hiss = np.random.default_rng(number).normal(0, 0.02 if scene == "mix" else 1e-4, len(mixture))
        soundfile.write(folder / "mix.wav", mixture + hiss, 16_000)
        for tag, (wave, face) in zip(("s1", "s2"), talkers, strict=True):
            save(folder / f"{tag}.mp4", Picture(list(face.source.images)))
            (folder / f"{tag}.pkl").write_bytes(pickle.dumps(list(face.landmarks)))
            if scene == "remix":
                soundfile.write(folder / f"{tag}.wav", wave, 16_000)
    for scene, listed in entries.items():
        (root / f"track1/dev/{scene}_manifest.json").write_text(json.dumps(listed))
    return root
