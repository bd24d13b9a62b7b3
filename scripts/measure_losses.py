"""Measures the losses against the real metrics: how closely they agree, and whether descending on them helps.

    python scripts/measure_losses.py SPEECH NOISE

SPEECH has a folder for each speaker, with English utterances at 16 kHz and a .txt beside each. NOISE has 16 kHz noises.
"""

import argparse
import io
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy import signal

from lipsplit.checkpoints import load_model, locate
from lipsplit.checkpoints.whisper import Whisper
from lipsplit.losses.pesq import PesqLoss, opinion_score
from lipsplit.losses.si_snr import match_by_si_snr
from lipsplit.losses.stoi import StoiLoss
from lipsplit.losses.stream import Stream, StreamLoss
from lipsplit.losses.whisper import WhisperLoss
from lipsplit.metrics import pesq
from lipsplit.metrics.cer import character_error_rate
from lipsplit.metrics.stoi import stoi
from lipsplit.types import SAMPLE_RATE, Floats

CROP_SAMPLES = 3 * SAMPLE_RATE
WHISPER = "openai/whisper-tiny"
random = np.random.default_rng(0)


def read(path: Path | io.BytesIO) -> Floats:
    return soundfile.read(path, dtype="float32")[0]


def below(wave: Floats, other: Floats, decibels: float) -> Floats:
    """A stretch of `other`, that much softer than `wave`."""
    other = np.resize(np.roll(other, random.integers(len(other))), len(wave))
    return other * wave.std() / (other.std() + 1e-9) * 10 ** (-decibels / 20)


def degradations(wave: Floats, talker: Floats, noise: Floats, separator: Callable) -> Iterator[tuple[str, Floats]]:
    """Each at a random strength."""
    yield "noise", wave + below(wave, noise, random.uniform(0, 35))
    yield "second talker", wave + below(wave, talker, random.uniform(0, 35))
    tail = random.standard_normal(8000) * 10 ** (-3 * np.arange(8000) / SAMPLE_RATE / random.uniform(0.15, 0.5))
    yield "reverberation", wave + signal.fftconvolve(wave, tail)[: len(wave)] * random.uniform(0.003, 0.06)
    limit = np.abs(wave).max() * random.uniform(0.05, 0.7)
    yield "clipping", wave.clip(-limit, limit)
    yield (
        "low-pass",
        signal.sosfiltfilt(signal.butter(4, random.uniform(700, 5000), fs=SAMPLE_RATE, output="sos"), wave),
    )
    spectra = signal.stft(wave, nperseg=512)[2]
    holes = random.random(spectra.shape) < random.uniform(0.02, 0.6)
    yield "spectral holes", signal.istft(spectra * ~holes)[1][: len(wave)]
    yield "dropouts", wave * (random.random(len(wave) // 320 + 1) > random.uniform(0.01, 0.2)).repeat(320)[: len(wave)]
    packed = io.BytesIO()
    soundfile.write(packed, wave, SAMPLE_RATE, "OPUS", format="OGG", compression_level=random.uniform(0.93, 1))
    yield "Opus", read(io.BytesIO(packed.getvalue()))[: len(wave)]
    sources = torch.from_numpy(np.stack([wave, below(wave, talker, random.uniform(-5, 5))]))[None].float()
    with torch.no_grad():
        yield "our separator", match_by_si_snr(separator(sources.sum(1)), sources).estimates[0, 0].numpy()


def agreement(cases: list[tuple[Path, Path, Path]]) -> None:
    separator, _ = load_model("lipsplit:small_gridnet", "separator")
    stoi_loss, pesq_loss, rows = StoiLoss(), PesqLoss(), defaultdict(list)
    for speech, talker, noise in cases:
        wave = read(speech)[:CROP_SAMPLES]
        for name, degraded in degradations(wave, read(talker), read(noise), separator):
            degraded = degraded.astype(np.float32)
            streams = [Stream(torch.from_numpy(degraded), torch.from_numpy(wave))]
            ours = 1 - stoi_loss.each(streams).item(), opinion_score(pesq_loss.each(streams)).item()
            rows[name].append([ours, (stoi(degraded, wave), pesq(degraded, wave))])
    rows["all"] = [row for group in rows.values() for row in group]
    for name, group in rows.items():
        print(f"{name} ({len(group)})")
        for metric, (ours, real) in zip(("STOI", "PESQ"), np.transpose(group), strict=True):
            gaps = np.abs(ours - real)
            print(
                f"  {metric} {real.min():.2f} to {real.max():.2f}: r {np.corrcoef(ours, real)[0, 1]:.6f}, "
                f"median gap {np.median(gaps):.1e}, largest {gaps.max():.1e}"
            )


def descend(loss: StreamLoss, degraded: Floats, wave: Floats, text: str, steps: int) -> Floats:
    estimate = torch.tensor(degraded, requires_grad=True)
    optimizer = torch.optim.Adam([estimate], lr=0.02 * float(wave.std()))
    for _ in range(steps):
        optimizer.zero_grad()
        loss.each([Stream(estimate, torch.from_numpy(wave), text)]).backward()
        optimizer.step()
    return estimate.detach().numpy()


def descent(cases: list[tuple[Path, Path, Path]]) -> None:
    recogniser = Whisper(locate(WHISPER, "whisper", "WHISPER").parent, "cpu", "en")
    trials = {
        "STOI": (StoiLoss(), 50, lambda heard, wave, _: stoi(heard, wave)),
        "PESQ": (PesqLoss(), 50, lambda heard, wave, _: pesq(heard, wave)),
        "CER": (
            WhisperLoss(WHISPER, "en"),
            8,
            lambda heard, _, text: character_error_rate(recogniser([heard])[0].lower(), text.lower()),
        ),
    }
    scores, seconds = defaultdict(list), defaultdict(list)
    for speech, talker, noise in cases:
        wave, text = read(speech), speech.with_suffix(".txt").read_text().capitalize()
        degraded = (wave + below(wave, read(talker), 5) + below(wave, read(noise), 10)).astype(np.float32)
        for name, (loss, steps, metric) in trials.items():
            start = time.process_time()
            better = descend(loss, degraded, wave, text, steps)
            seconds[name].append((time.process_time() - start) / steps)
            scores[name].append([metric(heard, wave, text) for heard in (degraded, better)])
    print(f"Utterances of {np.mean([soundfile.info(case[0]).duration for case in cases]):.1f} s on average")
    for name, (_, steps, _) in trials.items():
        before, after = np.transpose(scores[name])
        improved = (after < before if name == "CER" else after > before).sum()
        print(
            f"{name} in {steps} steps: {before.mean():.3f} to {after.mean():.3f}, "
            f"better in {improved} of {len(after)}; "
            f"{np.median(seconds[name]):.3f} CPU seconds a step"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path)
    options = parser.parse_args()
    utterances = sorted(path for path in options.speech.glob("*/*") if path.suffix in (".flac", ".wav"))
    noises = sorted(path for path in options.noise.iterdir() if path.suffix in (".flac", ".wav", ".opus"))
    # Half the list away is another speaker.
    drawn = [(path, utterances[n - len(utterances) // 2], noises[n % len(noises)]) for n, path in enumerate(utterances)]
    agreement(drawn)
    descent(drawn[:: max(len(drawn) // 6, 1)])
