"""Measures a matcher on real talkers, and with --out writes a copy of it that is calibrated on them.

FOLDER holds videos of one talker each, named PERSON_*.mp4, with the sound in them or in a .flac of the same name.
Each face is scored against its own voice and against everyone else's, at the lag that suits each best.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from lipsplit.associate.votes.lips import LipScorer
from lipsplit.checkpoints import load_model, write_checkpoint
from lipsplit.faces.tracker import FaceTracker
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.training.calibration import fit_calibration
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, Clip, FaceTrack, Floats

MAX_LAG_FRAMES = 10
CALIBRATED_FRAMES = 2 * FRAME_RATE


def read_talker(path: Path, tracker: FaceTracker) -> tuple[FaceTrack, Floats]:
    beside = path.with_suffix(".flac")
    return tracker.track_one(VideoFrames(path)), read_sound(beside if beside.exists() else path)[:]


def cosines(scorer: LipScorer, faces: list[FaceTrack], wave: Floats) -> list[Floats]:
    """For each face, (lags, frames) against this voice, as long as the shorter of the two."""
    values = scorer.score(Clip(wave, faces), wave[None]).values[0]
    return [
        row[:, : min(len(face.quality), len(wave) // SAMPLES_PER_FRAME)]
        for row, face in zip(values, faces, strict=True)
    ]


def window_sums(values: Floats, frames: int) -> Floats:
    """Along the last axis, over windows that start half a second apart."""
    return np.lib.stride_tricks.sliding_window_view(values, frames, -1)[..., :: FRAME_RATE // 2, :].sum(-1)


def equal_error_rate(own: Floats, others: Floats) -> float:
    thresholds = np.sort(np.concatenate([own, others]))
    missed = np.searchsorted(np.sort(own), thresholds) / len(own)
    accepted = 1 - np.searchsorted(np.sort(others), thresholds) / len(others)
    return float(np.maximum(missed, accepted).min())


def calibration(own: list[Floats], others: list[Floats]) -> torch.Tensor:
    """From the sums of windows. As many of the other voices are drawn as there are of the own."""
    matching = np.concatenate(own)
    sums = torch.tensor(np.append(matching, np.random.default_rng(0).choice(np.concatenate(others), len(matching))))
    return fit_calibration(sums, torch.full_like(sums, CALIBRATED_FRAMES), torch.arange(len(sums)) < len(matching))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("matchers", nargs="+", metavar="MATCHER")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the first matcher")
    options, tracker = parser.parse_args(), FaceTracker()
    paths = {path.stem.partition("_")[0]: path for path in sorted(options.folder.glob("*.mp4"))}
    faces, waves = zip(*(read_talker(path, tracker) for path in paths.values()), strict=True)
    for source in options.matchers:
        model, checkpoint = load_model(source, "matcher")
        by_voice = [cosines(LipScorer(model, MAX_LAG_FRAMES), list(faces), wave) for wave in waves]
        wins, searched, fitted = [], ([], []), ([], [])
        for person in range(len(faces)):
            own = by_voice[person][person]
            others = [scores[person] for voice, scores in enumerate(by_voice) if voice != person]
            lag = own.sum(1).argmax()
            leads = [window_sums(own[lag, : x.shape[1]] - x[lag, : own.shape[1]], FRAME_RATE) for x in others]
            wins.append(np.mean(np.concatenate(leads) > 0))
            for side, rows in enumerate(([own], others)):
                searched[side].extend(
                    window_sums(x, 4 * FRAME_RATE).max(0) for x in rows if x.shape[1] >= 4 * FRAME_RATE
                )
                fitted[side].append(np.concatenate([window_sums(x[lag], CALIBRATED_FRAMES) for x in rows]))
        rate = equal_error_rate(*map(np.concatenate, searched))
        print(f"{source}: the own voice wins over 1 s in {np.mean(wins):.1%}; the EER over 4 s is {rate:.1%}")
        halves = [calibration(fitted[0][half::2], fitted[1][half::2]).numpy().round(3) for half in (0, 1)]
        everyone = calibration(*fitted)
        print(f"  slope and threshold: {everyone.numpy().round(3)}; on each half, {halves[0]} and {halves[1]}")
        if options.out and source == options.matchers[0]:
            tensors = checkpoint.tensors | {"calibration": everyone}
            write_checkpoint(options.out, checkpoint.model, tensors, checkpoint.provenance)


if __name__ == "__main__":
    main()
