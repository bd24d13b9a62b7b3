"""Fixtures for the tests that score, pack or read a corpus: tones for voices, in the challenge's layout."""

import csv
import json
import logging
import os
from importlib import import_module

import numpy as np
import pytest
import soundfile
from hydra import compose, initialize_config_dir

from lipsplit.cli.jobs import JOBS
from lipsplit.files import CONFIGS
from lipsplit.progress import no_progress

RATE = 16_000
os.environ.setdefault("NUMBA_OPT", "0")  # Importing librosa compiles kernels that no test here uses.


@pytest.fixture(scope="session")
def voice():
    """A buzz in syllables, which PESQ takes for speech. Each seed has a pitch of its own."""

    def make(seed, seconds=1.5):
        random = np.random.default_rng(seed)
        time = np.arange(round(seconds * RATE)) / RATE
        phase = 2 * np.pi * random.uniform(90, 260) * (time + 0.01 * np.sin(5 * time))
        buzz = sum(np.sin(n * phase) / n for n in range(1, 20)) + 0.05 * random.standard_normal(len(time))
        return (0.1 * buzz * np.sin(random.uniform(4, 7) * time + seed) ** 2).astype(np.float32)

    return make


@pytest.fixture(scope="session")
def write():
    def write(path, wave, rate=RATE, subtype="FLOAT"):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, wave, rate, subtype)

    return write


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def challenge(root, out, voice, write, monkeypatch):
    """A dev set of two tracks, each with one mix and three remix clips, and estimates that leak a tenth."""
    sizes = {f"track{track}/dev/{scene}": count for track in (1, 2) for scene, count in (("mix", 1), ("remix", 3))}
    monkeypatch.setattr("lipsplit.scoring.leaderboard.CLIPS", sizes)  # So that it is ranked.
    for track in ("track1", "track2"):
        for scene, count in (("mix", 1), ("remix", 3)):
            entries = []
            for number in range(count):
                name = f"{number:06}" if scene == "mix" else f"{number:06}_{number + 10:06}"
                key = f"{track}/dev/{scene}/{name}"
                seed = 2 * number + 20 * (scene == "mix")
                sources = voice(seed), voice(seed + 1)
                write(root / key / "mix.wav", sum(sources))
                for index, tag in enumerate(("s1", "s2")):
                    (root / key / f"{tag}.txt").write_text("今天开会。\n", encoding="utf-8")
                    write(out / key / f"{tag}.wav", sources[index] + 0.1 * sources[1 - index])
                    if scene == "remix":
                        write(root / key / f"{tag}.wav", sources[index])
                entries.append({"mix_id": name, "s1_speaker": "A_L", "s2_speaker": "A_R"})
            (root / track / "dev" / f"{scene}_manifest.json").write_text(json.dumps(entries))
    return root


@pytest.fixture
def messages(caplog, monkeypatch):
    """The command line detaches the package's log from pytest's, for good."""
    monkeypatch.setattr(logging.getLogger("lipsplit"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("lipsplit"), "propagate", True)
    caplog.set_level(logging.INFO, "lipsplit")
    return caplog


@pytest.fixture
def job(root, out, messages):
    def run(name, *overrides):
        with initialize_config_dir(str(CONFIGS)):
            config = compose(name, [f"data.root='{root}'", f"out='{out}'", *overrides])
        return import_module(JOBS[name].module).run(config, no_progress)

    return run


@pytest.fixture
def score(job):
    for library in ("loky", "rapidfuzz", "scipy"):
        pytest.importorskip(library, reason="needs the extra 'metrics'")
    return lambda *overrides: job("score", "metrics=[si_sdr]", "workers=1", *overrides)


@pytest.fixture
def table(out):
    """The rows of one of the CSV files, or a dict of them by one column."""

    def read(name, by=None):
        with (out / name).open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        return {row[by]: row for row in rows} if by else rows

    return read


@pytest.fixture(scope="session")
def swap():
    def swap(folder):
        (folder / "s1.wav").rename(folder / "held")
        (folder / "s2.wav").rename(folder / "s1.wav")
        (folder / "held").rename(folder / "s2.wav")

    return swap
