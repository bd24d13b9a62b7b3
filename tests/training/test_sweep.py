"""Hydra's sweeps."""

import math
import sys
from pathlib import Path

import pytest
from training_helpers import setting

from lipsplit.cli.jobs import run_job
from lipsplit.training import job


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs `train.py -m`, and gives what each job returned."""
    monkeypatch.chdir(tmp_path)
    run, returned = job.run, []
    monkeypatch.setattr(job, "run", lambda *given: returned.append(run(*given)))

    def swept(*overrides):
        monkeypatch.setattr(sys, "argv", ["train.py", "-m", *overrides])
        returned.clear()
        run_job("train", sys.argv[1:])
        return returned.copy()

    return swept


def test_each_job_has_a_run_and_a_score_though_one_diverges(sweep, separator_settings):
    settings = [*separator_settings, "data.workers=0", "trainer.max_steps=3", "max_skipped_steps=0", "out=rates"]

    scores = sweep(*settings, "optimizer.lr=1e-3,1e30,3e-3")

    assert scores[1] == -math.inf and -99 < scores[0] < scores[2]
    assert [setting(f"rates/optimizer.lr={rate}", "optimizer.lr") for rate in (0.001, 0.003)] == [0.001, 0.003]
    saved = Path("rates/optimizer.lr=0.003/last.ckpt").stat().st_mtime_ns
    assert sweep(*settings, "optimizer.lr=3e-3,1e-3") == scores[::-2]
    assert Path("rates/optimizer.lr=0.003/last.ckpt").stat().st_mtime_ns == saved


@pytest.mark.parametrize(
    ("overrides", "folders"),
    [
        ("seed=range(2) data.root=/数据 out=x", ["x/seed=0", "x/seed=1"]),
        ("seed=1 optimizer.lr=1e-3 out=x", ["x"]),
        ("seed=0,1 out=x/${seed}", ["x/0", "x/1"]),
        ("seed=0,1 out=x/${hydra:job.num}", ["x/0", "x/1"]),
        ("experiment=starter,voiceprint", ["runs/starter", "runs/voiceprint"]),
        ("experiment=starter,voiceprint out=x", ["x/experiment=starter", "x/experiment=voiceprint"]),
        ("out=x,y seed=0,1", ["x/seed=0", "x/seed=1", "y/seed=0", "y/seed=1"]),
    ],
)
def test_a_folder_is_named_after_the_swept_values_that_out_lacks(sweep, monkeypatch, overrides, folders):
    monkeypatch.setattr(job, "_run", lambda config, _: Path(config.out))
    assert sweep(*overrides.split()) == list(map(Path, folders))


def test_swept_paths_stay_inside_out_and_apart(sweep, monkeypatch):
    monkeypatch.setattr(job, "_run", lambda config, _: Path(config.out))
    folders = sweep("data.root=../a/b,../a_b,../数据", "out=x")
    assert len(set(folders)) == 3 and {folder.parent for folder in folders} == {Path("x")}
