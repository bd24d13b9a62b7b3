"""Turns files as people save them, and names as people type them."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.errors import InputError
from lipsplit.results.names import clean_name, file_stems, match_key
from lipsplit.results.turn_files import Line, labels_text, read_turns, rttm_text

TURN = "SPEAKER a 1 0 1 <NA> <NA> face1"


@given(
    st.lists(st.tuples(st.sampled_from(["face1", "Zoë"]), st.integers(0, 9999), st.integers(1, 999)), min_size=1),
    st.text(min_size=1) | st.none(),
    st.sampled_from([(" ", "."), ("\t", "."), (",", "."), (";", ","), ("\t", ",")]),
    st.sampled_from(["", "My turns\r\n\r\n", ";; a comment\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_turns_read_the_same_however_they_were_saved(tmp_path_factory, turns, recording, marks, heading, encoding):
    lines = [Line(who, start / 8, (start + length) / 8) for who, start, length in turns]
    text = rttm_text(recording, lines) if recording else labels_text(lines).replace("\t", " ")
    assert not re.search(r" [=+@-]", text)
    text = text.replace(" ", marks[0]).replace(".", marks[1]).replace("SPEAKER", "Speaker").replace("\n", "\r\n\r\n")
    path = tmp_path_factory.getbasetemp() / "saved.rttm"
    path.write_text(heading + text, encoding=encoding)
    assert read_turns(path)[0] == lines


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (b"SPEAKER r\xe9union 1 0.4 2 <NA> <NA> face1 0.977 <NA>", Line("face1", 0.4, 2.4, 0.977)),
        (b"SPEAKER a 1 1 1 <NA> <NA> Guest 2 <NA> <NA>", Line("Guest 2", 1, 2)),
        (b"SPEAKER a 1 1 1 <NA> <NA> Guest 2", Line("Guest 2", 1, 2)),
        (b"1.0\t2.0\tLee, Anna\r\n\\\t100.0\t4000.0\r\n", Line("Lee, Anna", 1, 2)),
    ],
)
def test_odd_lines_are_understood(tmp_path, text, line):
    (tmp_path / "a.rttm").write_bytes(text)
    assert read_turns(tmp_path / "a.rttm") == ([line], [])


def test_skipped_lines_are_named(tmp_path):
    (tmp_path / "a.rttm").write_text(f"# mine\n{TURN}\nface2 talks from 3 to 4\n\n2.0\t2.0\ta marker\n")
    lines, skipped = read_turns(tmp_path / "a.rttm")
    assert len(lines) == 1 and [re.search(r"line (\d) .*skipped", message)[1] for message in skipped] == ["3", "5"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TURN.replace(" 0 ", " 0:01 "), "line 1"),
        (TURN.replace("SPEAKER", "SPEAKR"), "line 1"),
        (TURN.replace("face1", "Zo\xeb"), "line 1 .* UTF-8"),
        (f"{TURN}\n{TURN.replace(' a ', ' b ')}", "several recordings"),
        ("0\t1\tface1\n3\t2\tface1", "line 2 ends"),
        ("0\t1\t", "line 1 has no name"),
        ("hello", "has no turns"),
    ],
)
def test_unusable_turns_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "a.rttm").write_text(text, encoding="cp1252")
    with pytest.raises(InputError, match=rf"a\.rttm: .*{cause}"):
        read_turns(tmp_path / "a.rttm")


AWKWARD = ["../x", "face2", "OTHER", "rest", "preview", "nul", "aux.x", "A", "a", "a b", "a_b", "=1", "x.", "é" * 300]


@given(st.lists(st.sampled_from(AWKWARD) | st.text(st.characters()), min_size=1, max_size=5))
def test_any_names_give_safe_files_that_are_each_persons_own(names):
    people = [(f"face{number}", clean_name(name) or None) for number, name in enumerate(names, 1)]
    stems = file_stems([*people, ("face9", None), ("other", None)])
    assert len({*map(match_key, stems), "rest", "preview", "nul"}) == len(stems) + 3 and stems[-1] == "other"
    for stem in stems:
        assert len(stem.encode()) < 200 and not re.search(r'^[.=+@ -]|[\x00-\x1f<>:"/\\|?*]|[. ]$|^aux\.', stem)
