import json
import shutil

import numpy as np
import pytest
from corpus_helpers import RATE, prepare, textgrid, voice, write_track
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.data.stored_corpus import StoredCorpus
from lipsplit.dave_corpus.meetings import list_meetings, read_turns
from lipsplit.dave_corpus.screening import measure
from lipsplit.dave_corpus.textgrid import read_textgrid
from lipsplit.errors import InputError

TIMES = st.floats(0, 1e4).map(lambda time: round(time, 3))
INTERVALS = st.lists(st.tuples(TIMES, TIMES, st.text('开会 ab"=<>[]:\n1', max_size=8)), max_size=4)
TIERS = st.dictionaries(st.sampled_from(["N_SPK1", "内容层", "001-M"]), INTERVALS, min_size=1)


@given(TIERS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_a_textgrid_reads_back_however_it_was_saved(tmp_path_factory, tiers, encoding, newline, tabs):
    path, text = tmp_path_factory.getbasetemp() / "saved.TextGrid", textgrid(tiers)
    path.write_text(text.replace("\n        ", "\n\t") if tabs else text, encoding, newline=newline)
    assert read_textgrid(path) == [(tier, *interval) for tier, intervals in tiers.items() for interval in intervals]


def test_wrong_counts_and_a_stray_quote_are_forgiven(tmp_path):
    text = textgrid({"a": [(0, 1, "x"), (1, 2, "y")]}).replace("size = 2", "size = 7").replace('"x"', '"he said "x"')
    (tmp_path / "a.TextGrid").write_text(text)
    assert [interval.text for interval in read_textgrid(tmp_path / "a.TextGrid")] == ['he said "x', "y"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no tiers"),
        (b'File type = "ooTextFile"\n0\n9\n<exists>\n1\n"IntervalTier"\n"a"\n', "long text form"),
        (textgrid({"a": [(0, 1, "开会")]}).encode("gb18030"), "not UTF-8"),
        (textgrid({"a": [(0, "nan", "x")]}).encode(), "line 17"),
        (textgrid({"a": [(0, 1, "cut short")]}).encode()[:-6], "line 18"),
    ],
)
def test_a_broken_textgrid_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.TextGrid").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.TextGrid.*{cause}"):
        read_textgrid(tmp_path / "a.TextGrid")


@pytest.mark.parametrize("snr_db", [10, 20, 25, 30, 50])
def test_the_snr_of_bursts_in_known_noise(snr_db):
    wave = voice(6, 140, snr_db, silence=0.3)
    assert measure(wave).snr_db == pytest.approx(snr_db, abs=2)
    assert measure(np.r_[np.zeros(2 * RATE), 0.01 * wave]).snr_db == pytest.approx(snr_db, abs=2)


def test_silence_is_counted_and_digital_silence_is_no_speech():
    assert measure(voice(6, 140, silence=0.3)).silence == pytest.approx(0.3, abs=0.01)
    assert measure(np.r_[voice(2, 140, silence=0), np.zeros(3 * RATE)])[1:] == (0.6, 3.0)
    assert measure(np.zeros(RATE, np.float32))[:2] == (0, 1)


def test_the_summary_says_what_was_kept_and_why(prepared):
    sounds = json.loads((prepared / "summary.json").read_text())["sounds"]
    found = {
        name: (sounds[name]["kept"], sounds[name]["dropped"]) for name in ("alimeeting", "misp", "aishell4", "noise")
    }
    reasons = {"overlapped": 3, "past the recording's end": 1, "noisy": 1, "too much silence": 1}
    assert found == {
        "alimeeting": (3, reasons),
        "misp": (3, {"overlapped": 1}),
        "aishell4": (2, {"overlapped": 4}),
        "noise": (2, {"silent": 1}),
    }


def test_speakers_are_named_across_meetings_only_where_the_corpus_does(prepared):
    assert {name for name in StoredCorpus.open(prepared).speakers if "/" in name} == {
        *("alimeeting/SPK0093", "alimeeting/SPK0094", "alimeeting/SPK0099", "misp/Near000", "misp/F8N219"),
        *("aishell4/20200622_M_R002S07C01/001-M", "aishell4/20200623_M_R002S08C01/001-M"),
    }


def test_a_headset_at_another_rate_keeps_its_pitch_and_length(prepared):
    corpus = StoredCorpus.open(prepared)
    number = np.flatnonzero(corpus.sounds["speaker"] == corpus.speakers.index("misp/F8N219"))[0]
    wave = corpus.sound(number)[:]
    assert len(wave) == 2 * RATE
    assert np.abs(np.fft.rfft(wave)).argmax() / 2 == 170


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30), st.integers(1, 9)), max_size=8))
def test_a_turn_is_alone_if_no_other_speakers_crosses_it(tmp_path_factory, turns):
    folder = tmp_path_factory.getbasetemp() / "crossings"
    folder.mkdir(exist_ok=True)
    tiers = {name: [(start, start + length, "话") for who, start, length in turns if who == name] for name in "abc"}
    (folder / "20200622_M_R002S07C01.TextGrid").write_text(textgrid(tiers), "utf-8")
    found = read_turns(*list_meetings("aishell4", folder))
    assert len(found) == len(turns)
    for turn in found:
        others = [other for other in found if other.speaker != turn.speaker]
        assert turn.alone == all(other.stop <= turn.start or turn.stop <= other.start for other in others)


def test_a_broken_meeting_is_left_out_and_reported(raw, tmp_path, caplog):
    root = shutil.copytree(raw / "aishell4", tmp_path / "aishell4")
    (root / "train_M/TextGrid/20200622_M_R002S07C01.TextGrid").write_text("<html>")
    write_track(tmp_path / "gone.flac", root / "20200701_M_R002S09C01.TextGrid", {"a": [(0, 3, "一")]}, 100)
    summary = json.loads(
        (prepare(raw, tmp_path / "out", f"corpus.meetings.aishell4={root}") / "summary.json").read_text()
    )
    assert summary["sounds"]["aishell4"]["kept"] == 1
    assert ["no tiers" in summary["unreadable"][0], "is missing" in summary["unreadable"][1]] == [True, True]
    assert "2 of 3 aishell4 meetings are left out" in caplog.text


def test_linked_folders_are_followed_once(raw, tmp_path):
    (tmp_path / "train").symlink_to(raw / "aishell4")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(list_meetings("aishell4", tmp_path)) == 2
