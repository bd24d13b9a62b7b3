import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.scoring.leaderboard import PUBLISHED, RANKED, mean_ranks
from lipsplit.scoring.summary import mean_with_interval


def test_differences_are_paired_and_the_other_folder_is_left_alone(challenge, score, table, write, out, tmp_path):
    other = shutil.copytree(out, tmp_path / "other")
    for path in other.glob("*/dev/remix/*/s?.wav"):
        key = path.relative_to(other)
        reference, mixture = (
            soundfile.read(file)[0] for file in (challenge / key, challenge / key.with_name("mix.wav"))
        )
        write(path, reference + 0.2 * (mixture - reference))
    (other / "track1/dev/remix/000000_000010/s1.wav").unlink()

    score(f"compare=[{other}]")

    row = next(row for row in table("comparison.csv") if (row["scope"], row["metric"]) == ("overall", "si_sdr"))
    assert float(row["difference"]) == pytest.approx(6.02, abs=0.05)
    assert 5.9 < float(row["low"]) <= float(row["high"]) < 6.1
    assert [row[name] for name in ("n", "n_better", "n_worse", "n_unpaired", "verdict")] == [
        "11",
        "11",
        "0",
        "1",
        "better",
    ]
    verdicts = {row["metric"]: row["verdict"] for row in table("comparison.csv") if row["scope"] == "overall"}
    assert (verdicts["separation_loss"], verdicts["assignment_accuracy"]) == ("better", "unclear")
    assert sorted(path.name for path in other.iterdir()) == ["track1", "track2"]

    ranked = [row for row in table("leaderboard.csv") if row["track"] == "track1"]
    assert [(row["system"], row["mean_rank"]) for row in ranked[:3]] == [
        (str(out), "1.0"),
        (str(other), "2.0"),
        ("AITD", "3.0"),
    ]
    assert "test set; published for the top teams" in ranked[2]["data"]


def test_published_rows_are_ranked_with_cer_ascending():
    rows = [dict(zip(RANKED, figures, strict=True)) for figures in PUBLISHED["track1"].values()]
    ranks = dict(zip(PUBLISHED["track1"], mean_ranks(rows, RANKED), strict=True))
    assert ranks["Official baseline"] == 6
    assert ranks["AITD"] == pytest.approx((1 + 1 + 1 + 3 + 5 + 3 + 1) / 7)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=7))
def test_tied_rows_share_their_places(rows):
    rankdata = pytest.importorskip("scipy.stats").rankdata
    pesq, cer = np.array(rows).T
    ranks = mean_ranks([{"pesq": a, "cer": b} for a, b in rows], ["pesq", "cer"])
    assert ranks == pytest.approx((rankdata(-pesq) + rankdata(cer)) / 2)


def test_the_interval_is_the_normal_one_and_repeats_of_a_recording_do_not_narrow_it():
    values, names = np.random.default_rng(0).normal(5, 2, 400), [str(n) for n in range(400)]
    once = mean_with_interval(values, names, seed=0)
    repeated = mean_with_interval(np.tile(values, 4), names * 4, seed=0)

    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.08)
    assert (repeated.n, repeated.low, repeated.high) == pytest.approx((1600, once.low, once.high))
    assert mean_with_interval([1, 3], ["a", "a"], seed=0) == (2, 2, None, None)
