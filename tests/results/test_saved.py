"""Correcting a result folder in place."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from made_results import contents, heard, made_result, stretch

from lipsplit.enhance.loudness import LoudnessGain, measure
from lipsplit.errors import InputError, OutputError
from lipsplit.results.saved import correct, open_saved


def give(speaker, to, start, end, kind="give"):
    return {"kind": kind, "speaker": speaker, "to": to, "start": start, "end": end}


@pytest.fixture
def result():
    return made_result()


@pytest.fixture
def folder(result, tmp_path):
    result.save(tmp_path / "out", sample_rate=16_000, page=False, request="asked")
    return tmp_path / "out"


def edits_file(folder, *edits):
    path = folder.parent / "edits.json"
    path.write_text(json.dumps({"format_version": 1, "id": open_saved(folder).project.id, "edits": edits}))
    return path


def described(folder):
    return json.loads((folder / "result.json").read_text())


def test_edits_rewrite_only_the_tracks_that_change_and_can_be_taken_back(result, folder):
    before, untouched = described(folder), (folder / "other.wav").stat()
    path = edits_file(folder, give("face1", "face2", 0, 5.5))
    for _ in range(2):
        correct(folder, path)
        np.testing.assert_array_equal(heard(folder, "face1.wav"), stretch(result, 0, 6, 7))
        np.testing.assert_array_equal(heard(folder, "face2.wav"), result.faces[1].audio + stretch(result, 0, 0, 3))
    assert (folder / "other.wav").stat().st_ino == untouched.st_ino
    assert described(folder)["corrected"] and described(folder)["request"] == "asked"
    assert described(folder)["faces"][0]["doubtful"] == result.faces[0].describe()["doubtful"]
    correct(folder, edits_file(folder))
    assert described(folder) == before


def test_exchanging_joining_confirming_and_a_new_voice(result, folder):
    join, name = {"kind": "join", "speaker": "face2", "to": "face1"}, {"kind": "rename", "speaker": "face2", "to": "Bo"}
    correct(folder, edits_file(folder, give("face1", "face2", 0, 5.5, "exchange"), give("face1", "face1", 6, 7)))
    np.testing.assert_array_equal(heard(folder, "face2.wav"), stretch(result, 0, 0, 3))
    assert not described(folder)["faces"][0]["doubtful"]
    correct(folder, edits_file(folder, name, join, give("other", "voice1", 0, 10)))
    assert sorted(path.name for path in folder.glob("*.wav")) == ["Bo.wav", "voice1.wav"]
    np.testing.assert_array_equal(heard(folder, "Bo.wav"), result.faces[0].audio + result.faces[1].audio)
    (face,) = described(folder)["faces"]
    assert face["label"] == "face1" and face["doubtful"] and len(face["seen"]) == 2


def test_names_survive_edits_from_a_page_that_was_opened_before(folder):
    path = edits_file(folder, give("face1", "face2", 6, 7))
    correct(folder, names={"FACE1": "../Zoë: <b>"})
    correct(folder, path)
    assert described(folder)["faces"][0]["name"] == "../Zoë: <b>" and (folder / "_._Zoë_ _b_.wav").exists()
    correct(folder, names={"face1": ""})
    assert sorted(path.name for path in folder.glob("*.wav")) == ["face1.wav", "face2.wav", "other.wav"]


@pytest.mark.parametrize("name", ["turns.rttm", "turns.audacity.txt"])
def test_an_edited_turns_file_is_found_followed_and_kept(result, folder, name):
    stale = edits_file(folder, give("face1", "face2", 6, 7))
    (folder / name).write_text(typed := (folder / name).read_text().replace("other", "face1"))
    correct(folder)
    np.testing.assert_array_equal(heard(folder, "face1.wav"), result.faces[0].audio + result.other.audio)
    assert next(folder.glob("*.yours1.*")).read_text() == typed and "other" not in (folder / "turns.rttm").read_text()
    with pytest.raises(InputError, match="no other correction"):
        correct(folder)
    with pytest.raises(InputError, match=r"edits\.json: holds the edits of another result"):
        correct(folder, stale)


def test_turns_that_a_separation_follows_stay_as_typed(result, folder):
    (turns := folder / "turns.rttm").write_text(typed := turns.read_text().replace("other", "Face1"))
    result.corrected(turns).save(folder, page=False)
    assert turns.read_text() == typed and described(folder)["corrected"] and not (folder / "other.wav").exists()


def test_a_failure_leaves_the_folder_as_it_was(folder):
    (folder / "Anna.wav").write_text("mine")
    (folder / "turns.rttm").write_text((folder / "turns.rttm").read_text().replace("face1", "Anna"))
    before = contents(folder)
    with pytest.raises(OutputError, match=r"Anna\.wav: is in the way"):
        correct(folder)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["project.npz", "stream2.wave", "result.json"])
@pytest.mark.parametrize("length", [None, 0, 300])
def test_a_missing_or_damaged_file_is_named(folder, name, length):
    whole = (folder / name).read_bytes()
    (folder / name).unlink() if length is None else (folder / name).write_bytes(whole[:length])
    with pytest.raises(InputError, match=name):
        correct(folder, names={"face1": "Anna"})


@pytest.mark.parametrize("text", ["[", "[]", '{"format_version": 2}', None])
def test_a_wrong_file_of_edits_is_named(folder, text):
    path = edits_file(folder, give("face7", "face1", 0, 1))
    path.write_text(text or path.read_text())
    with pytest.raises(InputError, match=r"edits\.json: (is not a file of edits|names face7)"):
        correct(folder, path)


def test_loudness_is_met_again_after_a_correction(tmp_path):
    result = made_result(gain=LoudnessGain(-30))
    result.streams[:, 1] *= 0.3
    result.save(folder := tmp_path / "out", sample_rate=16_000, page=False)
    before = described(folder)["enhancement"]["gains"]
    correct(folder, edits_file(folder, give("face1", "face2", 0, 10, "exchange")))
    assert measure(heard(folder, "face1.wav"), 16_000).lufs == pytest.approx(-30, abs=0.01)
    exchanged = {"face1.wav": before["face2.wav"], "face2.wav": before["face1.wav"]}
    assert described(folder)["enhancement"]["gains"] == pytest.approx(before | exchanged)


def test_correcting_does_not_wait_for_torch(folder):
    code = "import sys; from lipsplit.results.saved import correct; correct(sys.argv[1], names={'face1': 'A'})"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules", folder], check=True)
    assert (folder / "A.wav").exists()


def test_the_released_result_takes_corrections_and_is_replaced(shared, result, tmp_path):
    folder = shutil.copytree(shared / "released/e8866b3/result", tmp_path / "out", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    first, second, doubts = heard(folder, "face1.wav"), heard(folder, "face2.wav"), described(folder)["faces"][1]
    correct(folder, shared / "data/awkward/08_face1_deleted.rttm", names={"face2": "Bo"})
    assert not heard(folder, "face1.wav").any() and np.array_equal(heard(folder, "other.wav"), first)
    assert np.array_equal(heard(folder, "Bo.wav"), second)
    assert described(folder)["faces"][1]["doubtful"] == doubts["doubtful"]
    result.save(folder, page=False)
    assert contents(folder).keys() == {"result.json", *described(folder)["files"]}


def test_a_face_that_loses_its_speech_is_not_said_never_to_talk(folder):
    first, second, _ = correct(folder, edits_file(folder, give("face1", "other", 0, 10)))
    assert first.summary == "moves their lips, but is not heard" and described(folder)["faces"][0]["lips_move"]
    assert second.summary == "talks for 3.0 s, confidence 0.97"
