"""Words, and the files that they are written to."""

import re
from dataclasses import replace

import numpy as np
import pytest
from made_results import made_result

from lipsplit.media.audio import read_sound
from lipsplit.results.project import Transcript
from lipsplit.results.saved import correct
from lipsplit.results.tracks import Word


def spoken(text, start, stream):
    times = start + 0.2 * np.arange(len(text.split()))
    return [Word(f" {x}", t, t + 0.2, stream, int(25 * t)) for x, t in zip(text.split(), times.tolist(), strict=True)]


def test_subtitles_carry_names_as_text_and_follow_a_correction(tmp_path):
    result = made_result().named({"face1": "A<b> --> c"})
    words = [*spoken("Is 1 < 2 & so on?", 0.4, 0), *spoken("considerable " * 9, 2, 1), *spoken("Yes.", 6, 0)]
    replace(result, project=replace(result.project, transcript=Transcript("typed", "en", words))).save(
        tmp_path, sample_rate=16_000, page=False
    )
    first = "1\n00:00:00,400 --> 00:00:01,800\nIs 1 < 2 & so on?\n\n"
    assert (tmp_path / "A_b_ --_ c.srt").read_text() == first + "2\n00:00:06,000 --> 00:00:07,000\nYes.\n\n"
    assert max(map(len, (tmp_path / "face2.srt").read_text().splitlines())) <= 42
    vtt = (tmp_path / "subtitles.vtt").read_text()
    assert vtt.startswith("WEBVTT\n\n") and vtt.count("-->") == vtt.count("<") == 4 and "A&lt;b&gt; --&gt; c: Is" in vtt

    (tmp_path / "turns.rttm").write_text("0.4 3 face1\n2 5 Bo\n6 7 Bo\n8 9 other\n")
    correct(tmp_path, names={"face1": "Anna"})
    assert (tmp_path / "Anna.srt").read_text() == first and not (tmp_path / "face2.srt").exists()
    assert (tmp_path / "Bo.srt").read_text().endswith("Yes.\n\n")
    assert re.findall(r"\[(.*)\] (\w+): (\w+)", (tmp_path / "transcript.txt").read_text()) == [
        ("00:00:00", "Anna", "Is"),
        ("00:00:02", "Bo", "considerable"),
    ]


def test_whisper_times_real_words_and_finds_none_in_noise_or_silence(shared, command, tmp_path):
    pytest.importorskip("transformers")
    speech = read_sound(shared / "data/speech/dev/ls1089/1089-134686-0015.flac")[:]
    result = made_result([(0, 0, 2, 6.2, 1), (0, 0, 40.7, 41.8, 1), (1, 1, 3, 6, 1)], seconds=44, people=3)
    noise = result.streams[48_000:96_000, 1].copy()
    result.streams[:] = 0
    result.streams[320_000:368_000, 1] = noise  # In face2's track, but in no turn; that turn is now silent.
    result.streams[32_000:99_200, 0] = speech[:67_200]  # "But the dusk ... over his thoughts."
    result.streams[651_200:][: len(speech) - 75_200, 0] = speech[75_200:]  # "The bell rang."
    result.recording.sound[:] = result.streams.sum(1)
    result.save(tmp_path / "out", sample_rate=22_050, page=False)
    assert command("correct", "out", "--whisper", "openai/whisper-tiny", "--name", "face1=Anna")[0] == 0
    anna, *others = correct(tmp_path / "out", names={"face3": ""})
    times = {word.text.strip(" .,").lower(): word.start for word in anna.words}
    assert times["deepening"] == pytest.approx(3.1, abs=0.3) and times["bell"] == pytest.approx(40.95, abs=0.3)
    assert not any(track.words for track in others) and "bell rang" in (tmp_path / "out/Anna.srt").read_text()
