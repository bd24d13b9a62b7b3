import csv
import io
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.data.corpora import challenge as challenge_corpus
from lipsplit.data.corpora import libri2mix as libri2mix_corpus
from lipsplit.data.corpora.manifest import manifest
from lipsplit.errors import ConfigError, InputError

NAMES = ("19-198-0001_27-123-0002", "27-123-0003_19-198-0001")


def read_challenge(*arguments):
    return challenge_corpus.challenge(*arguments).evaluation


def read_libri2mix(*arguments, **options):
    return libri2mix_corpus.libri2mix(*arguments, **options).test


def read_manifest(path):
    return manifest(path).evaluation


@pytest.fixture
def libri2mix(root, out, voice, write):
    """Its first clip's estimates are in the sources' order, and its second clip's are not."""
    folder = root / "Libri2Mix/wav16k/min/test"
    for number, name in enumerate(NAMES):
        sources = voice(number), voice(number + 5)
        write(folder / "mix_clean" / f"{name}.wav", sum(sources), subtype="PCM_16")
        for index, source in enumerate(sources):
            write(folder / f"s{index + 1}" / f"{name}.wav", source, subtype="PCM_16")
            write(out / name / f"voice{(index + number) % 2 + 1}.wav", source + 0.1 * sources[1 - index])
    return folder


def test_libri2mix_is_scored_in_the_best_order_on_every_metric(libri2mix, score, table, out):
    pytest.importorskip("pystoi")
    score("data=libri2mix_test", "metrics=[si_sdr,stoi]")

    items, (overall,) = table("items.csv"), table("summary.csv")
    assert [(row["speaker_id"], row["estimate"]) for row in items[2:]] == [("27", "voice2.wav"), ("19", "voice1.wav")]
    assert all(float(row["si_sdr"]) > 18 and float(row["stoi"]) > 0.8 for row in items)
    assert (overall["si_sdr_best"], overall["assignment_accuracy"]) == (overall["si_sdr"], "")
    assert not (out / "leaderboard.csv").exists()

    score("data=libri2mix_test", "data.order=given")
    assert table("summary.csv")[0]["assignment_accuracy"] == "0.5"


def test_a_lone_estimate_still_finds_its_source(libri2mix, score, table, out):
    (out / NAMES[1] / "voice2.wav").unlink()
    score("data=libri2mix_test")
    lost, found = table("items.csv")[2:]
    assert lost["status"] == "missing"
    assert float(found["si_sdr"]) > 18


def test_libri2mix_is_found_from_any_folder_above_its_split(libri2mix):
    assert {tuple(read_libri2mix(folder, "test")) for folder in libri2mix.parents[:4]} == {
        tuple(read_libri2mix(libri2mix, "test"))
    }
    with pytest.raises(InputError, match="no wav16k/min/dev"):
        read_libri2mix(libri2mix, "dev")


def test_libri2mix_at_8_khz_is_refused(libri2mix, root):
    (root / "Libri2Mix/wav16k").rename(root / "Libri2Mix/wav8k")
    with pytest.raises(InputError, match="8 kHz"):
        read_libri2mix(root, "test")


def test_libri2mix_takes_transcripts_from_librispeech_when_nothing_is_cut(libri2mix, root, tmp_path):
    for speaker, chapter, lines in (("19", "198", ["0001 A B"]), ("27", "123", ["0002 C", "0003 D E"])):
        (folder := tmp_path / "test-clean" / speaker / chapter).mkdir(parents=True)
        (folder / f"{speaker}-{chapter}.trans.txt").write_text("".join(f"{speaker}-{chapter}-{x}\n" for x in lines))
    with pytest.raises(ConfigError, match=r"data\.mode=max"):
        read_libri2mix(root, "test", librispeech=tmp_path)
    libri2mix.parent.rename(libri2mix.parent.with_name("max"))
    mixtures = read_libri2mix(root, "test", mode="max", librispeech=tmp_path)
    assert [source.text for mixture in mixtures for source in mixture.sources] == ["A B", "C", "D E", "A B"]


def test_every_order_of_three_voices_is_undone(score, table, root, out, voice, write):
    sources, lines = [voice(seed, 0.5) for seed in range(3)], ["id,mixture,s1,s2,s3,scene"]
    write(root / "mix.wav", sum(sources))
    for index, source in enumerate(sources):
        write(root / f"{index}.wav", source)
    for number, order in enumerate(itertools.permutations(range(3))):
        lines.append(f"{number},mix.wav,0.wav,1.wav,2.wav,{'kitchen' if number else 'overall'}")
        for place, index in enumerate(order, 1):
            write(out / str(number) / f"s{place}.wav", sources[index])
    (root / "manifest.csv").write_text("\n".join(lines))

    score("data=manifest")
    assert all(float(row["si_sdr_best"]) > 60 for row in table("items.csv"))
    accuracy = {scope: row["assignment_accuracy"] for scope, row in table("summary.csv", "scope").items()}
    assert accuracy == {"overall": "0.3333", "scene/kitchen": "0.2", "scene/overall": "1.0"}

    score("data=manifest", "data.order=best")
    assert all(float(row["si_sdr"]) > 60 for row in table("items.csv"))


@given(
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    case=st.sampled_from([str.lower, str.upper, lambda name: f" {name.title().replace('_', ' ')}"]),
    above=st.lists(st.sampled_from([[], ["My mixtures, 2026"], ["", "", ""]]), max_size=2),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    text=st.text('今a,;|\t" =', max_size=8).map(lambda middle: f"a{middle}z"),
)
def test_a_manifest_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, ending, encoding, case, above, quoting, text
):
    folder, saved = tmp_path_factory.mktemp("manifest"), io.StringIO()
    header = map(case, ["id", "mixture", "s1", "s1_text", "s2_speaker"])
    rows = [*above, header, [], ["007", "in/a.wav", "in\\b.wav", text, "Bo"], ["", "", ""]]
    csv.writer(saved, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    (folder / "manifest.csv").write_bytes(saved.getvalue().encode(encoding))

    (mixture,) = read_manifest(folder)

    assert (mixture.name, mixture.path) == ("007", folder / "in/a.wav")
    voices = [(source.path, source.speaker, source.transcript) for source in mixture.sources]
    assert voices == [(folder / "in/b.wav", "", text), (None, "Bo", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header with a column called mixture"),
        (b"mixture\n", "no rows"),
        (b"mixture,s1,S1\na,b,c", "the column s1 twice"),
        (b"mixture\nx/mix.wav\n\ny/mix.wav", "line 4: repeats the id mix"),
        (b"id,mixture\n../up,a.wav", "line 2: the id ../up"),
        (b"id,mixture\na,", "line 2: names no mixture"),
        (b"mixture,s1_text\na.wav,yes, please", "line 2: has more cells"),
        (b'mixture,s1_text\na.wav,"yes\nb.wav,no', "is not CSV"),
        (b"mixture,s1,s2\na.wav,,b.wav", "says nothing of s1"),
        ("mixture,s1_text\na.wav,今天".encode("gbk"), "is not UTF-8"),
    ],
)
def test_a_manifest_that_is_unclear_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "own.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"own.csv.*{message}"):
        read_manifest(tmp_path / "own.csv")


def test_the_scores_never_replace_the_manifest(score, out, voice, write):
    write(out / "a/s1.wav", voice(0))
    (out / "summary.csv").write_text(rows := "id,mixture,s1\na,a/s1.wav,a/s1.wav")
    with pytest.raises(ConfigError, match="is the manifest"):
        score("data=manifest", f"data.root={out}/summary.csv")
    assert (out / "summary.csv").read_text() == rows


@pytest.mark.parametrize(
    ("content", "message"), [("[{", "is not JSON"), ("{}", "must be a list"), ('[{"mix_id": 591}]', "entry 1")]
)
def test_a_broken_challenge_manifest_is_named(challenge, content, message):
    (challenge / "track1/dev/mix_manifest.json").write_text(content)
    with pytest.raises(InputError, match=f"mix_manifest.json: {message}"):
        read_challenge(challenge, "dev")


def test_a_lone_split_folder_gives_the_same_clips(challenge):
    assert read_challenge(challenge / "track2/dev", "dev") == read_challenge(challenge, "dev", [2])


@pytest.mark.parametrize(
    ("name", "encoding", "text"),
    [
        ("a.txt", "utf-16", "ID\tMixture\tS1 text\r\n1.10\ta.wav\t今天\r\n2\tb.wav\t\r\n"),
        ("a.JSONL", "utf-8", '{"ID": 1.10, "mixture": "a.wav", "s1-text": "今天"}\n\n{"id": 2, "mixture": "b.wav"}\n'),
    ],
)
def test_unicode_text_and_json_lines_read_as_the_plain_manifest(tmp_path, name, encoding, text):
    (tmp_path / "manifest.csv").write_text("id,mixture,s1_text\n1.10,a.wav,今天\n2,b.wav,", encoding="utf-8")
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_manifest(tmp_path / name) == read_manifest(tmp_path)


@pytest.mark.parametrize(("line", "message"), [("{", "line 2: is not JSON"), ("[1]", "line 2: is not a JSON object")])
def test_a_bad_json_line_is_named(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text('{"mixture": "a.wav"}\n' + line)
    with pytest.raises(InputError, match=message):
        read_manifest(tmp_path / "a.jsonl")


def test_a_new_corpus_takes_one_function_and_one_config(command, voice, write, tmp_path, monkeypatch):
    (tmp_path / "my_corpus.py").write_text(
        "from pathlib import Path\n"
        "from lipsplit.data.records import Corpus, Mixture, Source\n"
        "from lipsplit.data.sound_files import SoundFile\n"
        "def read(root: Path, takes: int) -> Corpus:\n"
        "    sound = SoundFile(root / 'a.wav')\n"
        "    return Corpus(test=[Mixture(str(n), sound, (Source(sound),)) for n in range(takes)])\n"
    )
    (tmp_path / "configs/data").mkdir(parents=True)
    (tmp_path / "configs/data/mine.yaml").write_text("{_target_: my_corpus.read, name: mine, root: ., takes: 1}")
    monkeypatch.syspath_prepend(tmp_path)
    for path in ("a.wav", "out/0/s1.wav"):
        write(tmp_path / path, voice(0))
    score = "score", "--config-dir", "configs", "data=mine", "out=out", "metrics=[si_sdr]", "workers=1"

    code, said = command(*score)
    assert code == 0 and "1/1" in said
    assert "data.takes must be a valid integer" in command(*score, "data.takes=few")[1]


def test_a_manifest_of_mixtures_obeys_its_split_column(tmp_path):
    path = tmp_path / "manifest.csv"
    path.write_text("mixture,s1_video,Split\na.wav,,train\nb.wav,,Validation\nc.wav,c.mp4,TEST")
    corpus = manifest(path)
    assert [[clip.name for clip in part] for part in (corpus.train, corpus.validation, corpus.test)] == [
        ["a"],
        ["b"],
        ["c"],
    ]
    assert [clip.sources[0].video for clip in corpus.evaluation] == [tmp_path / "c.mp4"]
    assert [clip.name for clip in manifest(path, "dev").evaluation] == ["b"]
    path.write_text("mixture,split\na.wav,train\nb.wav,")
    with pytest.raises(InputError, match="line 3: the split must be train, dev or test"):
        manifest(path)
