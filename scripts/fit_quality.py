"""Fits the blind estimate of SI-SDR in associate/quality.py, and checks it on mixtures that it was not fitted on.

Each mixture has 4 s of one to three of SPEAKERS at gaps of up to 25 dB, and may have NOISE or synthetic music.
"""

import argparse
from pathlib import Path

import numpy as np

import lipsplit
from lipsplit.associate.quality import REACH_FRAMES, WEIGHTS, quality_features
from lipsplit.media.audio import read_sound
from lipsplit.media.selection import Selection
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.types import SAMPLE_RATE, SAMPLES_PER_FRAME, Floats
from lipsplit.voice_activity import speech_probability

SAMPLES = 4 * SAMPLE_RATE
JUDGED_FRAMES = (25, 50, 75)


def excerpt(path: Path, rng: np.random.Generator) -> Floats:
    wave = np.resize(read_sound(path, Selection(end=12))[:], 12 * SAMPLE_RATE)
    wave = wave[rng.integers(len(wave) - SAMPLES) :][:SAMPLES]
    return wave / (wave.std() + 1e-9)


def music(rng: np.random.Generator) -> Floats:
    """Three-note chords of harmonic tones."""
    beat = rng.integers(SAMPLE_RATE // 4, SAMPLE_RATE)
    notes = 110 * 2 ** (rng.integers(30, size=(3, SAMPLES // beat + 1)) / 12)
    phases = 2 * np.pi * notes.repeat(beat, 1)[:, :SAMPLES].cumsum(1) / SAMPLE_RATE
    wave = sum(np.sin(harmonic * phases).sum(0) / harmonic for harmonic in range(1, 6))
    wave *= np.exp(-rng.uniform(0, 2) * (np.arange(SAMPLES) % beat) / beat)
    return (wave / wave.std()).astype(np.float32)


def scene(speech: list[Path], noises: list[Path], rng: np.random.Generator) -> tuple[Floats, list[Floats]]:
    gaps = [0, rng.uniform(0, rng.choice([5, 25])), rng.uniform(0, 8)][: rng.choice([1, 2, 3], p=[0.1, 0.7, 0.2])]
    voices = [excerpt(speech[rng.integers(len(speech))], rng) * 10 ** (-gap / 20) for gap in gaps]
    background = [0, 0, music(rng), excerpt(noises[rng.integers(len(noises))], rng)][rng.integers(4)]
    return (0.05 * (sum(voices) + background * 10 ** (-rng.uniform(0, 20) / 20))).astype(np.float32), voices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speakers", type=Path, metavar="SPEAKERS", help="a folder for each speaker")
    parser.add_argument("noise", type=Path, metavar="NOISE")
    parser.add_argument("--mixtures", type=int, default=120)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    speech, noises = sorted(options.speakers.glob("*/*")), sorted(options.noise.glob("*.*"))
    separator, rows, truths = lipsplit.load("fast").separator, [], []
    for _ in range(options.mixtures):
        mixture, voices = scene(speech, noises, rng)
        streams = separator.separate([mixture])[0].sound[:]
        features = quality_features(streams, mixture, speech_probability(streams))
        for frame in JUDGED_FRAMES:
            span = slice((frame - REACH_FRAMES) * SAMPLES_PER_FRAME, (frame + REACH_FRAMES) * SAMPLES_PER_FRAME)
            for stream in np.argsort(-streams[span].std(0))[: len(voices)]:
                rows.append(features[stream, frame])
                truths.append(max(si_sdr(streams[span, stream], voice[span]) for voice in voices))
    inputs, targets, fitted = np.array(rows), np.clip(truths, -5, 20), len(rows) * 2 // 3
    weights = np.linalg.lstsq(inputs[:fitted], targets[:fitted])[0]
    for name, used in (("These weights", weights), ("The package's", WEIGHTS)):
        error = np.std(inputs[fitted:] @ used - targets[fitted:])
        print(f"{name}: {used.round(3).tolist()}, off by {error:.1f} dB RMS against a spread of {targets.std():.1f} dB")


if __name__ == "__main__":
    main()
