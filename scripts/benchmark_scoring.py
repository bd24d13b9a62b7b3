"""Times score.py's SI-SDR, PESQ, STOI and DNSMOS against a plain loop over the libraries that the organisers call.

    python scripts/benchmark_scoring.py data=challenge_dev data.root=ROOT out=DIR
    python scripts/benchmark_scoring.py --speech FOLDER

The second form mixes pairs of the folder's utterances, so that lengths vary. Nothing is written into DIR.
score.py is timed as a whole command, report included; the loop is timed after its imports and a warm-up.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import soundfile
import torch
from hydra import compose, initialize_config_dir
from torchmetrics.functional import audio

from lipsplit.data.corpora import read_corpus
from lipsplit.files import CONFIGS
from lipsplit.scoring.items import find_estimates
from lipsplit.types import SAMPLE_RATE

DNSMOS_COLUMNS = ("dnsmos_p808", "dnsmos_sig", "dnsmos_bak", "dnsmos_ovr")


def read(path: Path) -> torch.Tensor:
    return torch.from_numpy(soundfile.read(path, dtype="float32")[0])


def library_scores(estimate_path: Path, reference_path: Path | None) -> dict[str, float]:
    estimate = read(estimate_path)
    opinions = audio.deep_noise_suppression_mean_opinion_score(estimate, SAMPLE_RATE, personalized=False)
    scores = dict(zip(DNSMOS_COLUMNS, opinions.tolist(), strict=True))
    if reference_path:
        reference = read(reference_path)
        pair = estimate[: len(reference)], reference[: len(estimate)]
        scores["si_sdr"] = audio.scale_invariant_signal_distortion_ratio(*pair).item()
        scores["pesq"] = audio.perceptual_evaluation_speech_quality(*pair, SAMPLE_RATE, "wb").item()
        scores["stoi"] = audio.short_time_objective_intelligibility(*pair, SAMPLE_RATE).item()
    return scores


def mix_speech(speech: Path, folder: Path) -> list[str]:
    """Writes a manifest and leaky estimates, and returns the settings that score them."""
    paths = sorted(path for path in speech.rglob("*") if path.suffix in (".flac", ".wav"))
    rows = [["id", "mixture", "s1", "s2"]]
    for number, pair in enumerate(zip(paths[: len(paths) // 2], paths[len(paths) // 2 :], strict=False)):
        waves = [read(path).numpy() for path in pair]
        first, second = (wave[: min(map(len, waves))] for wave in waves)
        names = [f"{number}_{role}.wav" for role in ("mix", "s1", "s2")]
        written = dict(zip(names, (first + second, first, second), strict=True))
        written |= {f"given/{number}/s1.wav": first + 0.2 * second, f"given/{number}/s2.wav": second + 0.2 * first}
        (folder / "given" / str(number)).mkdir(parents=True)
        for name, wave in written.items():
            soundfile.write(folder / name, wave, SAMPLE_RATE, "FLOAT")
        rows.append([str(number), *names])
    (folder / "manifest.csv").write_text("\n".join(map(",".join, rows)))
    return ["data=manifest", f"data.root={folder}", f"out={folder / 'given'}"]


def benchmark(overrides: list[str], scratch: Path) -> None:
    with initialize_config_dir(str(CONFIGS)):
        config = compose("score", overrides)
    mixtures, out, pairs = read_corpus(config.data).evaluation, scratch / "out", {}
    for mixture, paths in zip(mixtures, find_estimates(mixtures, Path(config.out)), strict=True):
        (out / mixture.name).mkdir(parents=True)
        for number, (source, path) in enumerate(zip(mixture.sources, paths, strict=True), 1):
            (out / mixture.name / path.name).symlink_to(path.absolute())
            pairs[f"{mixture.name}/s{number}"] = path, source.path

    # torchmetrics would download the same two files.
    (scratch / "DNSMOS").symlink_to(files("speechmos") / "dnsmos_models")
    audio.dnsmos.DNSMOS_DIR = str(scratch)
    library_scores(*max(pairs.values(), key=lambda pair: pair[1] is not None))
    start, cpu_start = time.perf_counter(), time.process_time()
    expected = {key: library_scores(*pair) for key, pair in pairs.items()}
    loop, loop_cpu = time.perf_counter() - start, time.process_time() - cpu_start
    lengths = [soundfile.info(path).duration for path, _ in pairs.values()]
    print(f"{len(pairs)} items of {min(lengths):.1f} to {max(lengths):.1f} s, {np.mean(lengths):.1f} s on average")
    print(f"plain loop: {loop:.1f} s, {loop_cpu:.1f} CPU s")

    command = [sys.executable, "-m", "lipsplit", "score", *overrides, f"out={out}", "metrics=[si_sdr,pesq,stoi,dnsmos]"]
    for run in ("first", "second"):
        start, cpu_start = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, check=True, capture_output=True)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu_start
        print(f"score.py, {run} run: {seconds:.1f} s, {loop / seconds:.1f}x; {cpu:.1f} CPU s, {loop_cpu / cpu:.1f}x")

    with (out / "items.csv").open(encoding="utf-8", newline="") as file:
        ours = {row["key"]: row for row in csv.DictReader(file)}
    for name in dict.fromkeys(name for scores in expected.values() for name in scores):
        gaps = [abs(float(ours[key][name]) - scores[name]) for key, scores in expected.items() if name in scores]
        print(f"largest difference in {name}: {max(gaps):.0e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, metavar="FOLDER", help="mono utterances at 16 kHz")
    parser.add_argument("overrides", nargs="*", help="score.py's settings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        made = mix_speech(options.speech, Path(name)) if options.speech else []
        benchmark([*made, *options.overrides], Path(name))
