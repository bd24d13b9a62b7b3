"""A correction moves what it says, to the sample, and nothing else."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_results import TALK, made_result, stretch

from lipsplit.associate.assignment import NOBODY
from lipsplit.errors import InputError
from lipsplit.results.corrections import follow_turns, turn_lines
from lipsplit.results.turn_files import labels_text, rttm_text

AT_ONCE = [(1, 0, 1.0, 4.0, 0.93), (0, 1, 1.0, 4.0, 0.97)]


@pytest.fixture
def follow(tmp_path):
    def corrected(result, text):
        (tmp_path / "turns.txt").write_text(text, encoding="utf-8")
        return result.corrected(tmp_path / "turns.txt")

    return corrected


def rttm(result):
    return rttm_text("talk", turn_lines(result.project.diarization))


def labels(result):
    return labels_text(turn_lines(result.project.diarization))


def exchanged(text):
    return re.sub(r"face(\d)", lambda match: f"Face{3 - int(match[1])}", text)


def assert_tracks(result, **expected):
    assert [track.stem for track in result.tracks] == list(expected)
    for track in result.tracks:
        np.testing.assert_array_equal(track.audio, expected[track.stem], track.stem)


@pytest.mark.parametrize("text", [rttm, labels])
def test_an_unedited_file_changes_no_sound_confidence_or_doubt(follow, text):
    result = made_result()
    corrected = follow(result, text(result))
    assert_tracks(corrected, **{track.stem: track.audio for track in result.tracks})
    assert result.faces[0].doubtful and corrected.describe() == result.describe() | {"corrected": True}


def test_only_the_edited_turn_becomes_certain(follow):
    result = made_result()
    corrected = follow(result, labels(result).replace("9.000000\tother", "9.000000\tface2"))
    assert [turn.confidence for turn in corrected.faces[1].turns] == [0.97, 1]
    assert corrected.faces[0].describe() == result.faces[0].describe() and corrected.other is None


def test_deleted_turns_go_to_other_and_not_to_the_face_that_talks_then(follow):
    result = made_result()
    corrected = follow(result, re.sub(r".*face1.*\n", "", rttm(result)))
    first, second, other = (track.audio for track in result.tracks)
    assert_tracks(corrected, face1=0 * first, face2=second, other=first + other)


@pytest.mark.parametrize("text", [rttm, labels])
@pytest.mark.parametrize("turns", [TALK[:3], AT_ONCE])
def test_exchanging_two_names_exchanges_the_voices_once(follow, turns, text):
    result = made_result(turns)
    corrected = follow(result, exchanged(text(result)))
    for each in (corrected, follow(corrected, exchanged(text(result))), follow(result, text(corrected))):
        assert_tracks(each, face1=result.faces[1].audio, face2=result.faces[0].audio)


def test_sorting_the_lines_of_simultaneous_turns_exchanges_nothing(follow):
    result = made_result(AT_ONCE)
    corrected = follow(result, "".join(reversed(rttm(result).splitlines(keepends=True))))
    assert_tracks(corrected, face1=result.faces[0].audio, face2=result.faces[1].audio)


def test_a_renamed_line_joins_the_voice_that_its_new_owner_has_then(follow):
    result = made_result(TALK[:2])
    assert_tracks(follow(result, rttm(result).replace("face1", "face2")), face1=0, face2=result.recording.sound)


def test_lines_that_are_split_in_an_overlap_exchange_the_voices_from_there(follow):
    result = made_result([(0, 0, 0, 6, 0.9), (1, 1, 1, 8, 0.9)])
    corrected = follow(result, "0 4 face1\n1 4 face2\n4 6 face2\n4 8 face1\n")
    away_from_the_fade = np.r_[:63_000, 65_000:160_000]
    for face, own in zip(corrected.faces, (0, 1), strict=True):
        wanted = stretch(result, own, 0, 4) + stretch(result, 1 - own, 4, 10)
        np.testing.assert_array_equal(face.audio[away_from_the_fade], wanted[away_from_the_fade])


@pytest.mark.parametrize("streams", [(0, 1), (1, 0)])
def test_two_voices_in_one_file_are_parted_by_their_times(follow, streams):
    result = made_result([(streams[0], NOBODY, 1, 4, 0.9), (streams[1], NOBODY, 2, 7, 0.9)])
    corrected = follow(result, "1 4 face1\n2 7 face2\n")
    for face, stream in zip(corrected.faces, streams, strict=True):
        assert np.mean(face.audio != result.streams[:, stream]) < 0.01


def test_a_longer_line_takes_no_voice_from_someone_who_keeps_their_turn(follow):
    result = made_result([(0, 0, 0, 8, 0.9), (1, 1, 3, 4, 0.9)])
    corrected = follow(result, "0 8 face1\n1 7 face2\n")
    assert_tracks(corrected, face1=result.faces[0].audio, face2=result.faces[1].audio)
    assert [(turn.start, turn.end) for turn in corrected.faces[1].turns] == [(1, 7)]


def test_a_piece_too_short_for_a_turn_is_not_lost(follow):
    result = made_result(TALK[:1])
    corrected = follow(result, "0.4 2.8 face1\n2.8 3 face2\n")
    assert not corrected.faces[1].silent
    np.testing.assert_allclose(sum(track.audio for track in corrected.tracks), result.recording.sound, atol=1e-6)


def test_a_new_name_names_a_face_or_adds_a_voice(follow):
    result = made_result()
    corrected = follow(result, rttm(result).replace("face1", "Anna Lee").replace("other", "Dr_Who"))
    assert [(track.label, track.file) for track in corrected.tracks] == [
        ("face1", "Anna Lee.wav"),
        ("face2", "face2.wav"),
        ("voice1", "Dr Who.wav"),
    ]
    assert corrected.faces[0].turns == result.faces[0].turns and " Anna_Lee " in rttm(corrected)
    assert follow(corrected, rttm(corrected)).describe() == corrected.describe()


@pytest.mark.parametrize(("text", "cause"), [("0 1 face9", "names face9"), ("100 101 face1", "lasts 10 s")])
def test_turns_of_another_recording_are_refused(follow, text, cause):
    with pytest.raises(InputError, match=rf"turns\.txt: .*{cause}"):
        follow(made_result(), text)


@st.composite
def conversations(draw):
    """Each person keeps to one stream, so that their turns are their own to rename."""
    turns = []
    for stream in (0, 1):
        time = 0.0
        for pause, length in draw(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 4)), min_size=1, max_size=4)):
            start = time + pause * 0.4
            turns.append((stream, stream + draw(st.sampled_from([0, 2])), start, start + length * 0.4, 0.8))
            time = start + length * 0.4 + 1.2
    return made_result(turns, seconds=18, people=4).project.diarization


@given(conversations(), st.data())
def test_any_renaming_of_lines_gives_each_turn_to_its_new_name(diarization, data):
    lines = turn_lines(diarization)
    names = [data.draw(st.sampled_from(["face1", "face2", "face3", "face4", "other"])) for _ in lines]
    corrected = follow_turns(diarization, [line._replace(speaker=x) for line, x in zip(lines, names, strict=True)])
    for line, name in zip(lines, names, strict=True):
        owner, frames = diarization.find(line.speaker), slice(*diarization.span(line.start, line.end))
        assert (corrected.owners[owner % 2, frames] == diarization.find(name)).all()
        assert (corrected.edited[owner % 2, frames] == (name != line.speaker)).all()
