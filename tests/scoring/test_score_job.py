import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import PackageNotFoundError

import numpy as np
import pytest
import soundfile

from lipsplit.errors import ConfigError, InputError, ModelError, OutputError
from lipsplit.scoring.leaderboard import CLIPS
from lipsplit.scoring.paper_tables import means, read_items

CLIP = "track1/dev/remix/000000_000010"
OTHER = "track1/dev/remix/000001_000011"
NUMBERS = ["si_sdr", "pesq", "stoi", "utmos", "dnsmos_p808", "dnsmos_sig", "dnsmos_bak", "dnsmos_ovr", "cer", "spk_sim"]


def test_tables_have_the_official_columns_rows_and_means(challenge, score, table, out):
    shutil.rmtree(challenge / "track2/dev/remix/000002_000012")
    (challenge / "track2/dev/remix_manifest.json").unlink()
    score()

    items, summary = table("items.csv"), table("summary.csv", "scope")
    assert list(items[0])[:16] == ["key", "track", "scene", "speaker_id", *NUMBERS, "ref_text", "hyp_text"]
    assert list(items[2].values())[:4] == [f"{CLIP}/s1", "track1", "remix", "A_L"]
    assert list(summary["overall"])[:12] == ["scope", "n", *NUMBERS]
    counts = {
        "overall": 14,
        "track1/mix": 2,
        "track1/remix": 6,
        "track2/mix": 2,
        "track2/remix": 4,
        "track1": 8,
        "track2": 6,
    }
    assert [(scope, int(row["n"])) for scope, row in summary.items()] == list(counts.items())
    overall = summary["overall"]
    assert float(overall["si_sdr"]) == round(np.mean([float(row["si_sdr"]) for row in items if row["si_sdr"]]), 4)
    assert float(overall["si_sdr"]) == pytest.approx(20, abs=0.2)
    assert float(overall["si_sdri"]) == pytest.approx(20, abs=0.3)
    assert float(overall["si_sdr_low"]) <= float(overall["si_sdr"]) <= float(overall["si_sdr_high"])
    assert (overall["si_sdr_n"], overall["pesq"], summary["track1/mix"]["si_sdr"]) == ("10", "", "")
    assert json.loads((out / "scores.json").read_text())["format_version"] == 1


def test_the_released_tables_keep_their_columns_and_still_open(shared, challenge, score, out):
    released = shared / "released/e8866b3/scores"
    score()
    for name in ("items.csv", "summary.csv"):
        before, now = ((folder / name).read_text().partition("\n")[0].split(",") for folder in (released, out))
        assert now[: len(before)] == before
    before, now = (json.loads((folder / "scores.json").read_text()) for folder in (released, out))
    assert before.keys() <= now.keys()
    assert means(read_items(released))[:2] == ["50", "6.73 (42)"]


def test_swapping_changes_the_official_score_and_the_accuracy_but_not_the_best(challenge, score, table, swap, out):
    score()
    before = table("summary.csv", "scope")["track1/remix"]
    swap(out / CLIP)
    score()
    after = table("summary.csv", "scope")["track1/remix"]

    assert (before["assignment_accuracy"], after["assignment_accuracy"]) == ("1.0", "0.6667")
    assert (after["si_sdr_best"], after["separation_loss"]) == (before["si_sdr_best"], before["separation_loss"])
    lost = float(before["si_sdr"]) - float(after["si_sdr"])
    assert lost > 10
    assert float(after["assignment_loss"]) == pytest.approx(lost, abs=1e-3)


def test_the_mixture_given_twice_is_not_a_right_assignment(challenge, score, table, out):
    for tag in ("s1", "s2"):
        shutil.copy(challenge / CLIP / "mix.wav", out / CLIP / f"{tag}.wav")
    score()
    row = table("items.csv", "key")[f"{CLIP}/s1"]
    assert (row["assignment_accuracy"], row["si_sdri"]) == ("0.5", "0.0")


def test_faulty_items_are_marked_and_counted_and_the_rest_are_scored(challenge, score, table, write, out, messages):
    pytest.importorskip("pesq", reason="needs the extra 'score', and a C compiler")
    (out / CLIP / "s1.wav").unlink()
    (out / CLIP / "s2.wav").write_text("<html>")
    write(out / OTHER / "s1.wav", np.zeros(24_000))
    write(out / OTHER / "s2.wav", np.full(24_000, np.nan))
    (challenge / "track1/dev/remix/000002_000012/s1.wav").write_bytes(b"")
    score("metrics=[si_sdr,pesq]", "data.tracks=[1]", "data.scenes=[remix]")

    items, overall = table("items.csv"), table("summary.csv")[0]
    assert [row["status"] for row in items] == ["missing", "corrupt", "silent", "corrupt", "ok", "ok"]
    assert [row["failed"] for row in items] == ["si_sdr pesq"] * 2 + ["pesq"] + ["si_sdr pesq"] * 2 + [""]
    assert items[2]["si_sdr"] == "0.0"  # As the organisers' formula has it.
    assert "not finite" in items[3]["problems"]
    assert "000002_000012/s1.wav cannot be read" in items[4]["problems"]
    names = ("n_expected", "n", "n_missing", "n_corrupt", "n_silent", "n_failed", "si_sdr_n", "pesq_n", "pesq_failed")
    assert [int(overall[name]) for name in names] == [6, 3, 1, 2, 1, 5, 2, 1, 5]
    assert "1 missing, 2 corrupt, 1 silent" in messages.text


def test_an_item_with_a_silent_reference_is_in_no_mean(challenge, score, table, write):
    write(challenge / CLIP / "s1.wav", np.zeros(24_000))
    score("metrics=[si_sdr,sdr]", "data.tracks=[1]")

    silent, overall = table("items.csv", "key")[f"{CLIP}/s1"], table("summary.csv")[0]
    assert (silent["si_sdr"], silent["problems"]) == ("", "si_sdr, sdr: the reference is silent")
    assert [overall[name] for name in ("si_sdr_n", "si_sdr_failed", "sdr_n", "si_sdr_best_n")] == ["5", "1", "5", "4"]
    assert float(overall["si_sdr"]) == pytest.approx(20, abs=0.5)


def test_other_data_in_the_challenges_layout_is_not_ranked(challenge, score, out, messages, monkeypatch):
    monkeypatch.setattr("lipsplit.scoring.leaderboard.CLIPS", CLIPS)
    score()
    assert not (out / "leaderboard.csv").exists()
    assert "track1/dev/mix has 1 clips, and the challenge's has 1242" in messages.text


def test_a_clip_that_only_the_manifest_knows_is_counted(challenge, score, table, out):
    shutil.rmtree(challenge / CLIP)
    score()
    assert table("summary.csv")[0]["si_sdr_failed"] == "2"


def test_another_rate_and_two_channels_score_alike_and_are_marked(challenge, score, table, write, out):
    from scipy.signal import resample_poly

    wave = resample_poly(soundfile.read(out / CLIP / "s1.wav")[0], 3, 1)
    write(out / CLIP / "s1.wav", np.stack([wave, wave], 1), 48_000, "PCM_24")
    score()

    items = table("items.csv", "key")
    changed, same = items[f"{CLIP}/s1"], items[f"{CLIP}/s1".replace("track1", "track2")]
    assert float(changed["si_sdr"]) == pytest.approx(float(same["si_sdr"]), abs=0.2)
    assert changed["problems"] == "the estimate was resampled from 48000 Hz; the estimate's 2 channels were averaged"


def test_the_cache_goes_by_sound_and_not_by_name_or_time(challenge, score, table, write, out, monkeypatch):
    from lipsplit.scoring.workers import Workers

    score()
    first, computed, run = table("items.csv"), [], Workers.run
    monkeypatch.setattr(Workers, "run", lambda self, f, jobs: computed.extend(jobs) or run(self, f, jobs))
    moved = out.rename(out.with_name("moved"))
    shutil.copytree(moved, out, copy_function=shutil.copy)
    score()
    assert (computed, table("items.csv")) == ([], first)

    path = out / CLIP / "s1.wav"
    times = path.stat()
    write(path, soundfile.read(challenge / CLIP / "mix.wav")[0] * 0.5)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    score()
    assert {files[0].path for _, files in computed} == {path}
    assert float(table("items.csv", "key")[f"{CLIP}/s1"]["si_sdr"]) < 3


def test_a_damaged_cache_is_named_and_can_be_done_without(challenge, score, out):
    (out / "score_cache.sqlite").write_text("not a database" * 100)
    with pytest.raises(OutputError, match=r"score_cache.sqlite: .*cache=null"):
        score()
    assert score("cache=null").summaries[0].scored == 16


def test_a_job_that_kills_its_process_costs_only_itself(capfd):
    pytest.importorskip("loky")
    from lipsplit.scoring.workers import Failure, Workers

    def double(number):
        time.sleep(0.01)
        return os.kill(os.getpid(), signal.SIGSEGV) if number == 4 else 2 * number

    workers = Workers(2)
    results = dict(workers.run(double, ((n, n) for n in range(12))))
    workers.close()
    assert results == {n: 2 * n for n in range(12)} | {4: Failure("it crashed its process")}
    assert not capfd.readouterr().err


def test_votes_are_judged_against_the_references(challenge, score, table, swap, out):
    def leave(key, text=None, **votes):
        faces = [{"file": f"{tag}.wav", "votes": votes} for tag in ("s1", "s2")]
        (out / key / "result.json").write_text(text or json.dumps({"format_version": 1, "faces": faces}))

    swap(out / OTHER)
    leave(CLIP, lips=3.0, voice=None)
    leave(OTHER, lips=2.0, voice=-1.0)
    leave("track1/dev/mix/000000", lips=1.0)
    leave("track1/dev/remix/000002_000012", text="{")
    score()

    rows = [list(row.values())[1:] for row in table("votes.csv") if row["scope"] == "overall"]
    assert rows == [["lips", "2", "2", "0", "0.5"], ["voice", "2", "0", "2", "1.0"]]
    assert "result.json cannot be read" in table("items.csv", "key")["track1/dev/remix/000002_000012/s1"]["problems"]


@pytest.mark.parametrize(
    ("override", "error", "message"),
    [
        ("metrics=[sir]", ConfigError, "no metric called sir; choose from si_sdr, pesq"),
        ("metrics=[]", ConfigError, "metrics is empty"),
        ("workers=0", ConfigError, "workers must be"),
        ("batch_size=many", ConfigError, "batch_size must be"),
        ("data.scenes=remix", ConfigError, "data.scenes must be"),
        ("+data.scene=mix", ConfigError, "data.scene is not a setting"),
        ("compare=[${out}]", ConfigError, "names a folder twice"),
        ("compare=[nowhere]", InputError, "nowhere: holds no estimates, such as"),
        ("data.scenes=[mix]", InputError, "si_sdr cannot be scored: the data has no clean references"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(challenge, score, out, override, error, message):
    with pytest.raises(error, match=message):
        score(override)
    assert sorted(path.name for path in out.iterdir()) == ["track1", "track2"]


@pytest.mark.parametrize(
    ("metric", "package", "advice"),
    [
        ("pesq", "pesq", r"'\.\[score\]'.*C compiler"),
        ("stoi", "pystoi", r"'\.\[metrics\]'"),
        ("dnsmos", "onnxruntime", r"'\.\[metrics\]'"),
        ("utmos", "transformers", r"'\.\[metrics\]'"),
        ("cer", "funasr", r"'\.\[funasr\]'"),
    ],
)
def test_a_missing_package_is_named_with_what_to_install(challenge, score, monkeypatch, metric, package, advice):
    def version(name):
        if name == package:
            raise PackageNotFoundError(name)
        return "1.0"

    monkeypatch.setattr("lipsplit.scoring.metric_table.version", version)
    with pytest.raises(ModelError, match=rf"{metric} cannot be scored: {package} is not installed .*{advice}"):
        score(f"metrics=[si_sdr,{metric}]")


@pytest.mark.parametrize("typo", ["./typo.pth", "runs/typo.pth", "data/typo.pth"])
def test_a_mistyped_model_stops_the_run_even_with_no_metric_chosen(challenge, score, tmp_path, monkeypatch, typo):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match=r"typo\.pth: no such file or folder.* as utmos_model"):
        score("metrics=null", f"utmos_model={typo}")


@pytest.mark.usefixtures("score")
def test_without_the_hub_the_script_scores_what_it_can_and_says_what_it_cannot(challenge, table, out, tmp_path):
    pytest.importorskip("speechmos")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "lipsplit", "score", f"data.root={challenge}", f"out={out}", "data.scenes=[mix]"]

    refused = subprocess.run([*command, "metrics=[dnsmos,spk_sim]"], env=offline, capture_output=True, text=True)
    assert refused.returncode == 1
    assert refused.stderr.startswith("error: spk_sim cannot be scored: Wespeaker/")

    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    overall, record = table("summary.csv")[0], json.loads((out / "scores.json").read_text())
    assert 1 < float(overall["dnsmos_ovr"]) < 5
    for metric in ("utmos", "cer", "spk_sim"):
        assert f"warning: {metric} was not scored" in done.stderr
        assert overall[metric] == ""
        assert metric in record["not_scored"]
