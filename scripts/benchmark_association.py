"""How often voices go to the right faces as the video gets worse, and whether the confidence can be believed.

FOLDER holds a subfolder for each speaker, with videos of that speaker's face alone, as LRS3 does. Clips of different
speakers are mixed in pairs. Both faces are degraded, and then tracked as any video is.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from torch import Tensor, nn

import lipsplit
from lipsplit.data.augment.video import KINDS, degrade
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.types import SAMPLE_RATE, Clip, FaceTrack, Floats, FramesInMemory

STRENGTHS = (0.0, 0.5, 1.0)
LEVEL_GAP_DB = 5
CONFIDENCE_EDGES = (0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Talker:
    speaker: str
    voice: Floats
    images: np.ndarray
    face: FaceTrack


@dataclass(frozen=True)
class Pair:
    talkers: tuple[int, int]
    voices: Floats

    @property
    def mixture(self) -> Floats:
        return self.voices.sum(0)


class Remembering(nn.Module):
    """The separator never sees the video, so each mixture needs separating only once."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model, self.known = model, {}

    def forward(self, mixtures: Tensor) -> Tensor:
        if (key := mixtures.cpu().numpy().tobytes()) not in self.known:
            self.known[key] = self.model(mixtures)
        return self.known[key]


def read_talker(path: Path, pipeline: lipsplit.Pipeline) -> Talker:
    images, voice = np.stack(list(VideoFrames(path).frames())), read_sound(path)[:]
    face = pipeline.tracker.track_one(FramesInMemory(images)).span(0, len(images))
    return Talker(path.parent.name, 0.05 * voice / voice.std(), images, face)


def mix_pairs(talkers: Sequence[Talker], most: int, rng: np.random.Generator) -> list[Pair]:
    chosen = [(a, b) for a, b in combinations(range(len(talkers)), 2) if talkers[a].speaker != talkers[b].speaker]
    pairs = []
    for first, second in rng.permutation(chosen)[:most].tolist():
        length = min(len(talkers[index].voice) for index in (first, second))
        gain = np.float32(10 ** (rng.uniform(-LEVEL_GAP_DB, LEVEL_GAP_DB) / 20))
        voices = np.stack([talkers[first].voice[:length], gain * talkers[second].voice[:length]])
        pairs.append(Pair((first, second), voices))
    return pairs


def degraded_faces(
    talkers: Sequence[Talker], pipeline: lipsplit.Pipeline, rng: np.random.Generator, *how: str | float
) -> list[FaceTrack]:
    spoilt = (degrade(talker.images, talker.face.landmarks, rng, *how)[0] for talker in talkers)
    return [pipeline.tracker.track_one(FramesInMemory(images)) for images in spoilt]


def assignments(
    pipeline: lipsplit.Pipeline, pairs: Sequence[Pair], faces: Sequence[FaceTrack]
) -> Iterator[tuple[bool, float]]:
    """Whether each pair's tracks are in the better order, and the mean SI-SDR lost against the best one."""
    for pair in pairs:
        (result,) = pipeline.separate_talkers([Clip(pair.mixture, [faces[index] for index in pair.talkers])])
        (streams,) = pipeline.separator.separate([pair.mixture], pad=True)
        given, separated = (
            np.array([[si_sdr(track, voice) for voice in pair.voices] for track in tracks]) / 2
            for tracks in ([face.audio for face in result.faces], streams.sound[:].T)
        )
        yield given.trace() >= given[::-1].trace(), max(separated.trace(), separated[::-1].trace()) - given.trace()


def judged_turns(
    pipeline: lipsplit.Pipeline, pairs: Sequence[Pair], faces: Sequence[FaceTrack], rng: np.random.Generator
) -> Iterator[tuple[str, float, bool]]:
    """Each turn's scene, its confidence, and whether it holds more of its owner's voice than of the other."""
    for pair in pairs:
        first, second = pair.talkers
        stranger = rng.choice([index for index in range(len(faces)) if index not in pair.talkers])
        scenes = {
            "Both talkers seen": [first, second],
            "One talker unseen": [first],
            "One unseen, and a face that says something else": [first, stranger],
        }
        for scene, seen in scenes.items():
            result = pipeline.separate(Clip(pair.mixture, [faces[index] for index in seen]))
            owners = [[index] for index in seen] + [[index for index in pair.talkers if index not in seen]]
            for track, rightful in zip([*result.faces, result.other], owners, strict=True):
                for turn in track.turns if track else []:
                    span = slice(round(turn.start * SAMPLE_RATE), round(turn.end * SAMPLE_RATE))
                    heard = pair.talkers[np.argmax([si_sdr(track.audio[span], voice[span]) for voice in pair.voices])]
                    yield scene, turn.confidence, heard in rightful


def print_calibration(turns: Sequence[tuple[str, float, bool]]) -> None:
    bins = defaultdict(list)
    for scene, confidence, right in turns:
        for row in (scene, "All"):
            bins[row, max(int(np.digitize(confidence, CONFIDENCE_EDGES)), 1)].append(right)
    print("| Turns that are right, by confidence |", " | ".join(f"From {edge}" for edge in CONFIDENCE_EDGES), "|")
    print("|---" * (1 + len(CONFIDENCE_EDGES)) + "|")
    for row in [*dict.fromkeys(scene for scene, _, _ in turns), "All"]:
        cells = (bins[row, index + 1] for index in range(len(CONFIDENCE_EDGES)))
        print(f"| {row} |", " | ".join(f"{np.mean(cell):.0%} of {len(cell)}" if cell else "" for cell in cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--pipeline", default="default")
    parser.add_argument("--matcher")
    parser.add_argument("--pairs", type=int, default=100, help="at most (default: %(default)s)")
    parser.add_argument("--draws", type=int, default=2, help="of each degradation (default: %(default)s)")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    pipeline = lipsplit.load(options.pipeline, matcher=options.matcher)
    pipeline = replace(pipeline, separator=replace(pipeline.separator, model=Remembering(pipeline.separator.model)))
    talkers = [read_talker(path, pipeline) for path in sorted(options.folder.glob("*/*.mp4"))]
    pairs, clean = mix_pairs(talkers, options.pairs, rng), [talker.face for talker in talkers]

    def costs(face_sets: Sequence[Sequence[FaceTrack]]) -> str:
        right, cost = np.mean([row for faces in face_sets for row in assignments(pipeline, pairs, faces)], axis=0)
        return f"{right:.0%}, {cost:.2f} dB"

    def draw(count: int, *how: str | float) -> list[list[FaceTrack]]:
        return [degraded_faces(talkers, pipeline, rng, *how) for _ in range(count)]

    print(f"{len(pairs)} pairs. Right orders and mean cost, with clean video: {costs([clean])}")
    as_track_2 = draw(5 * options.draws)
    print(f"Degraded at the challenge's odds, {len(as_track_2) * len(pairs)} clips: {costs(as_track_2)}\n")
    print("| Degradation | Weakest | Middle | Strongest |\n|---|---|---|---|")
    for kind in KINDS:
        cells = [costs(draw(options.draws, kind, strength)) for strength in STRENGTHS]
        print(f"| {kind} |", " | ".join(cells), "|", flush=True)
    print()
    face_sets = [clean, *as_track_2[: options.draws]]
    print_calibration([turn for faces in face_sets for turn in judged_turns(pipeline, pairs, faces, rng)])


if __name__ == "__main__":
    main()
