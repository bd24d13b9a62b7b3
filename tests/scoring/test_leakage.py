"""Items that a system was trained on stay out of its means, comparison and rank."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.checkpoints import write_checkpoint
from lipsplit.data.provenance import fingerprints, is_trained_on
from lipsplit.data.records import Mixture, Source
from lipsplit.data.sound_files import SoundFile
from lipsplit.files import sha256

CLIP = "dev/remix/000001_000011"


def note_training(folder, sources):
    origin = {"format_version": 1, "recipe": "", "models": {}, "fingerprints": sorted(fingerprints(sources))}
    (folder / "infer.json").write_text(json.dumps(origin))


@pytest.fixture
def trained_source(challenge):
    return Source(SoundFile(challenge / "track1" / CLIP / "s2.wav"))


@given(st.integers(0, 99), st.floats(0.05, 3), st.sampled_from([1, -1]), st.integers(24_000, 40_000), st.booleans())
def test_a_source_is_known_at_any_gain_length_and_rounding(voice, seed, gain, sign, samples, as_float16):
    known, wave = fingerprints([Source(voice(seed, 2.5))]), sign * gain * voice(seed, 2.5)[:samples]
    copy = (wave.astype(np.float16) if as_float16 else np.round(wave * 32768) / 32768).astype(np.float32)
    other = voice(seed + 1, 2.5)[:samples]
    assert is_trained_on(Mixture("a", copy + other, (Source(other), Source(copy))), known)
    assert not is_trained_on(Mixture("b", other, (Source(other), Source(0 * other))), known)


def test_a_source_that_was_cut_elsewhere_is_known_by_its_id(voice):
    known = fingerprints([Source(voice(0), utterance="A/1"), Source(voice(1))])
    assert is_trained_on(Mixture("a", voice(2), (Source(voice(0)[999:], utterance="A/1"),)), known)
    assert not is_trained_on(Mixture("a", voice(2), (Source(voice(0)[999:]),)), known)


@pytest.mark.parametrize("trained", ["out", "other"])
def test_memorised_clips_make_no_system_better(challenge, trained_source, score, table, out, messages, trained):
    other = shutil.copytree(out, out.with_name("other"))
    for track in ("track1", "track2"):
        shutil.copytree(challenge / track / CLIP, out.with_name(trained) / track / CLIP, dirs_exist_ok=True)
    note_training(out.with_name(trained), [trained_source])

    score(f"compare=[{other}]")

    summary = table("summary.csv", "scope")
    assert (summary["overall"]["n"], summary["trained_on"]["n"]) == ("12", "4")
    assert float(summary["overall"]["si_sdr"]) == pytest.approx(20, abs=0.3)
    assert [CLIP in row["key"] for row in table("items.csv")] == [
        row["trained_on"] == "1" for row in table("items.csv")
    ]
    assert {(row["difference"], row["verdict"]) for row in table("comparison.csv")} == {("0.0", "unclear")}
    assert {row["mean_rank"] for row in table("leaderboard.csv") if row["data"].startswith("challenge")} == {"1.5"}
    assert "4 of 16 items are of clips that were trained on" in messages.text
    assert "4 of 16 items are of clips" in (out / "report.html").read_text()
    assert json.loads((out / "scores.json").read_text())["items_trained_on"] == 4


def test_a_set_that_was_all_trained_on_has_no_headline(challenge, score, table, out):
    note_training(out, [Source(soundfile.read(path)[0]) for path in challenge.glob("track1/dev/remix/*/s1.wav")])
    score("data.scenes=[remix]")
    assert [(row["scope"], bool(row["si_sdr"])) for row in table("summary.csv")] == [
        ("overall", False),
        ("trained_on", True),
    ]
    assert not (out / "leaderboard.csv").exists()


def test_the_weights_that_a_result_names_say_what_they_were_trained_on(trained_source, score, out, tmp_path):
    provenance = {"fingerprints": sorted(fingerprints([trained_source]))}
    write_checkpoint(tmp_path / "run/best", {}, {"weight": torch.ones(1)}, provenance)
    separator = {"source": str(tmp_path / "run"), "sha256": sha256(tmp_path / "run/best/model.safetensors")}
    result = {"format_version": 1, "faces": [], "models": {"pipeline": "fast", "separator": separator}}
    (out / "track1" / CLIP / "result.json").write_text(json.dumps(result))
    assert score().trained_items == 4
