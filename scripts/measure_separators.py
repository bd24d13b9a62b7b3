"""Gives separators' SI-SDR gain, in the best order of their streams, on speakers and rooms that training never has.

    python scripts/measure_separators.py lipsplit:small_gridnet runs/starter --samples $LIPSPLIT_SAMPLES

Each runs in fp32 with the default pipeline's windows. Those after the first are compared with it mixture by mixture.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal

import lipsplit
from lipsplit.data.corpora.challenge import SPEAKERS, challenge
from lipsplit.data.corpora.speakers import audio_files, speakers
from lipsplit.data.records import files_by_speaker
from lipsplit.data.sound_files import read_resampled
from lipsplit.dave_corpus.rooms import simulate_rooms
from lipsplit.dave_corpus.settings import RoomSettings
from lipsplit.errors import LipsplitError
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.scoring.summary import mean_with_interval
from lipsplit.types import SAMPLE_RATE, Floats

LONGEST_SAMPLES = 4 * SAMPLE_RATE
LEVEL_GAP_DB, SNR_DB = 5, (5, 20)
# Rooms by the image method, which is not how the starter recipe makes its own.
ROOMS = RoomSettings(
    share=1, count=1, length_metres=(3, 8), width_metres=(3, 7), height_metres=(2.5, 3.5), rt60_seconds=(0.2, 0.8)
)


class Mixture(NamedTuple):
    sound: Floats
    voices: Floats


def at_level(wave: Floats, decibels: float) -> Floats:
    return (wave / wave.std() * 0.03 * 10 ** (decibels / 20)).astype(np.float32)


def pairs(data: Path, count: int, seed: int) -> Iterator[Floats]:
    """Two speakers who talk throughout, as (2, samples)."""
    voices, random = list(files_by_speaker(speakers(data / "speech/dev").train).values()), np.random.default_rng(seed)
    for _ in range(count):
        chosen = [voices[index] for index in random.choice(len(voices), 2, replace=False)]
        waves = [read_resampled(files[random.integers(len(files))]) for files in chosen]
        samples = min(LONGEST_SAMPLES, *map(len, waves))
        stretches = [wave[random.integers(len(wave) - samples + 1) :][:samples] for wave in waves]
        yield np.stack([at_level(stretches[0], 0), at_level(stretches[1], random.uniform(-1, 1) * LEVEL_GAP_DB)])


def noisy_rooms(data: Path, count: int, seed: int) -> Iterator[Mixture]:
    noises = [read_resampled(file) for file in audio_files(data / "noise/dev")]
    responses, random = simulate_rooms(ROOMS, seed, range(count)), np.random.default_rng(seed)
    for dry in pairs(data, count, seed + 1):
        wet = np.stack([scipy.signal.fftconvolve(voice, next(responses).wave)[: len(voice)] for voice in dry])
        voices = wet * (dry.std(1) / wet.std(1))[:, None]
        noise = noises[random.integers(len(noises))]
        noise = np.resize(np.roll(noise, random.integers(len(noise))), dry.shape[1])
        gain = voices.sum(0).std() / max(noise.std(), 1e-8) / 10 ** (random.uniform(*SNR_DB) / 20)
        yield Mixture((voices.sum(0) + gain * noise).astype(np.float32), voices)


def recorded(mixture: Path, voices: list[Path]) -> Mixture:
    return Mixture(read_resampled(mixture), np.stack([read_resampled(voice) for voice in voices]))


def held_out_sets(data: Path, count: int, seed: int) -> dict[str, list[Mixture]]:
    remix = [clip.path.parent for clip in challenge(data / "challenge", "dev", [1], ("remix",)).train]
    alike = data / "videos/same_sex"
    return {
        "Dev remix": [recorded(clip / "mix.wav", [clip / f"{name}.wav" for name in SPEAKERS]) for clip in remix],
        "Similar voices": [recorded(alike / "mixture.flac", sorted(alike.glob("face*.flac")))],
        "Clean": [Mixture(voices.sum(0), voices) for voices in pairs(data, count, seed)],
        "Noisy rooms": list(noisy_rooms(data, count, seed)),
    }


def gain(streams: Floats, mixture: Mixture) -> float:
    orders = (streams, streams[::-1], [mixture.sound] * 2)
    straight, crossed, unprocessed = (
        np.mean(list(map(si_sdr, order, mixture.voices, strict=True))) for order in orders
    )
    return float(max(straight, crossed) - unprocessed)


def in_words(values: np.ndarray) -> str:
    mean = mean_with_interval(values.tolist(), [str(index) for index in range(len(values))], seed=0)
    return f"{mean.value:6.2f} dB" + ("" if mean.low is None else f" ({mean.low:.2f} to {mean.high:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("separators", nargs="+", help="run folders, weights folders or hub ids")
    parser.add_argument("--samples", type=Path, required=True)
    parser.add_argument("--count", type=int, default=100, help="of the clean mixtures, and of those in rooms")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    separators = {name: lipsplit.load(separator=name, precision="fp32").separator for name in options.separators}
    for title, mixtures in held_out_sets(options.samples / "data", options.count, options.seed).items():
        print(f"{title}, {len(mixtures)} mixtures: mean gain, with its 95% interval")
        first = None
        for name, separator in separators.items():
            separated = separator.separate([mixture.sound for mixture in mixtures])
            gains = np.array([gain(streams.sound[:].T, x) for streams, x in zip(separated, mixtures, strict=True)])
            against = "" if first is None else f", over the first {in_words(gains - first)}"
            print(f"  {in_words(gains)}{against}  {name}", flush=True)
            first = gains if first is None else first


if __name__ == "__main__":
    try:
        main()
    except LipsplitError as error:
        sys.exit(str(error))
