import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from lipsplit.checkpoints import ModelUnavailable, locate

RECIPE = Path(__file__).parents[2] / "recipes/dave/run.py"


def recipe(folder, *arguments):
    return subprocess.run([sys.executable, RECIPE, *arguments], cwd=folder, capture_output=True, text=True)


def rows(table):
    return [line.strip("| ").split(" | ") for line in table.read_text().splitlines() if line.startswith("|")][2:]


def test_the_small_mode_runs_every_stage_and_a_rerun_trains_nothing(shared, tmp_path):
    pytest.importorskip("pyroomacoustics", reason="needs pyroomacoustics")
    try:
        locate("openai/whisper-tiny", "whisper", "model")
    except ModelUnavailable as error:
        pytest.skip(f"needs a download: {error}")
    runs = tmp_path / "my runs, [1]"
    first = recipe(tmp_path, "--small", shared, "--runs", runs)

    assert first.returncode == 0, first.stderr
    assert "random weights" in first.stderr.splitlines()[-1]
    stages = ["dave_baseline", "dave_cer", "dave_speaker", "dave_perceptual"]
    starts = [yaml.safe_load((runs / stage / "config.yaml").read_text())["init_from"] for stage in stages]
    assert starts == [None, *(str(runs / stage) for stage in stages[:-1])]
    with zipfile.ZipFile(runs / "dave/dave/test/submission_track1_test.zip") as submission:
        assert len(submission.namelist()) == 4

    gaps = [[float(cell) for cell in row[2:]] for row in rows(runs / "dave/table1.md")]
    assert len(gaps) == 4 and all(gap == pytest.approx(abs(one - other), abs=0.011) for one, other, gap in gaps)
    assert gaps[0][0] != gaps[2][0] and gaps[0][1] == gaps[2][1]
    # One real recording and the one held-out remix, whose SI-SDR the enhancement leaves alone.
    steps = rows(runs / "dave/table2.md")
    assert [row[1] for row in steps] == ["4"] * 5 and steps[0][2] != steps[3][2] == steps[4][2]

    again = recipe(tmp_path, "--small", shared, "--runs", runs, "corpus", "separator")
    assert "drawn already" in again.stderr and again.stderr.count("has finished already") == 4


def test_a_missing_test_set_is_missed_before_any_work(tmp_path):
    result = recipe(tmp_path, "--data", tmp_path)
    assert result.returncode == 1 and "challenge" in result.stderr and "$ lipsplit" not in result.stderr
