"""`infer.py` on folders of the challenge's layout."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scenes import Picture, actor, default_pipeline, film, save, voices

from lipsplit.checkpoints import read_checkpoint, write_checkpoint
from lipsplit.cli.main import main
from lipsplit.data.corpora.challenge import read_landmarks
from lipsplit.data.provenance import fingerprints
from lipsplit.data.records import Source
from lipsplit.errors import InputError
from lipsplit.media.video import VideoFrames
from lipsplit.metrics import si_sdr
from lipsplit.scoring.paper_tables import read_items

ACTORS = [actor(0, 2, (0.1, 1.5)), actor(1, 2, (0.5, 1.9))]
KEYS = ["track1/test/mix/000001", "track2/test/remix/000002_000003"]


@pytest.fixture(scope="module")
def clean_root(tmp_path_factory):
    """The second clip has its speakers the other way round."""
    root = tmp_path_factory.mktemp("challenge")
    for key, actors in zip(KEYS, (ACTORS, ACTORS[::-1]), strict=True):
        (folder := root / key).mkdir(parents=True)
        soundfile.write(folder / "mix.wav", voices(actors).sum(0)[:-123], 16_000)
        for speaker, person in zip(("s1", "s2"), actors, strict=True):
            video = save(folder / f"{speaker}.mp4", Picture(list(film([person], size=(224, 224)))))
            face = default_pipeline().tracker.track_one(VideoFrames(video))
            (folder / f"{speaker}.pkl").write_bytes(pickle.dumps([None, *face.landmarks[1:]]))
    return root


@pytest.fixture
def root(clean_root, tmp_path):
    return shutil.copytree(clean_root, tmp_path / "data/challenge")


@pytest.fixture
def infer(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LIPSPLIT_DATA", raising=False)
    monkeypatch.setattr("sys.argv", ["infer.py"])

    def infer(*overrides):
        try:
            return main(["infer", "data=challenge_test", "out=out", *overrides]) or 0, capsys.readouterr().err
        except SystemExit as stop:
            return stop.code, capsys.readouterr().err

    return infer


def assert_right(key, actors, least_db=5):
    for speaker, voice in zip(("s1", "s2"), voices(actors), strict=True):
        wave, rate = soundfile.read(Path("out", key, f"{speaker}.wav"))
        assert rate == 16_000 and si_sdr(wave, voice[:-123]) > least_db


@pytest.mark.second_device
def test_each_speaker_gets_their_voice_with_landmarks_or_without(root, infer):
    (root / KEYS[1] / "s1.pkl").unlink()
    (root / KEYS[1] / "s2.pkl").write_bytes(pickle.dumps([]))
    assert infer()[0] == 0
    assert_right(KEYS[0], ACTORS)
    assert_right(KEYS[1], ACTORS[::-1])


def test_a_bad_clip_is_listed_and_a_rerun_does_only_what_is_left(root, clean_root, infer):
    (root / KEYS[0] / "mix.wav").write_text("damaged")
    status, said = infer()
    assert status == 1 and f"1 of 2 clips failed:\n  {KEYS[0]}" in said and "Traceback" not in said
    shutil.copy(clean_root / KEYS[0] / "mix.wav", root / KEYS[0])
    status, said = infer()
    assert status == 0 and "1 of 2 clips are done already" in said
    assert_right(KEYS[0], ACTORS)

    # A kill between a clip's two files leaves it without a description.
    for name in ("s2.wav", "result.json"):
        Path("out", KEYS[1], name).unlink()
    assert "1 of 2 clips are done already" in infer()[1]
    assert_right(KEYS[1], ACTORS[::-1])
    status, said = infer("pipeline.overlap_seconds=0.5")
    assert status == 1 and "other models or settings" in said


@pytest.mark.parametrize("key", KEYS)
def test_a_failure_to_write_any_batch_is_reported(root, infer, key):
    Path("out", key, "s2.wav").mkdir(parents=True)
    status, said = infer("clips_per_batch=1")
    assert status == 1 and f"{key}/s2.wav: cannot be written" in said and "clips are in" not in said


def test_shards_share_out_the_clips(root, infer):
    for shard, written in (("3/3", 0), ("2/3", 1), ("1/3", 2)):
        assert infer(f"shard={shard}")[0] == 0
        assert len(list(Path("out").rglob("s1.wav"))) == written
    assert "shard: must be" in infer("shard=0/2")[1]


def write_streams(layout):
    """The true voices, in the first clip's order, and a few samples too long."""
    for key in KEYS:
        for number, wave in enumerate(voices(ACTORS), 1):
            (path := Path("streams", layout.format(key=key, n=number))).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, wave, 16_000)


@pytest.mark.parametrize("layout", ["{key}/est{n}.flac", "s{n}/{key}.wav"])
def test_given_streams_are_matched_to_the_faces(root, infer, layout):
    write_streams(layout)
    assert infer("streams=streams")[0] == 0
    assert_right(KEYS[0], ACTORS, least_db=30)
    assert_right(KEYS[1], ACTORS[::-1], least_db=30)

    soundfile.write(Path("streams", layout.format(key=KEYS[0], n=1)), np.zeros(8000), 16_000)
    status, said = infer("streams=streams")
    assert status == 1 and "1 of 2 clips are done already" in said and "lasts 0.50 s" in said
    assert "holds no streams" in infer("streams=data")[1]
    assert "do not apply" in infer("streams=streams", "separator=lipsplit:small_gridnet")[1]


@pytest.mark.parametrize("has_record", [True, False])
def test_no_shard_adds_another_pipelines_clips(root, infer, has_record):
    write_streams("{key}/{n}.wav")
    assert infer("streams=streams", "shard=1/2")[0] == 0
    if not has_record:
        Path("out/infer.json").unlink()
    status, said = infer("pipeline=fast", "shard=2/2")
    assert status == 1 and "separator=none; now pipeline=fast" in " ".join(said.split())
    assert not Path("out", KEYS[1]).exists()


def test_clips_without_faces_are_counted_and_a_corpus_without_any_fails(root, infer):
    write_streams("{key}/{n}.wav")
    blank = save(Path("blank.mp4"), Picture([np.full((96, 96, 3), 128, np.uint8)] * 50))
    said = []
    for key in KEYS:
        for speaker in ("s1", "s2"):
            (root / key / f"{speaker}.pkl").unlink()
            shutil.copy(blank, root / key / f"{speaker}.mp4")
        said.append(infer("streams=streams"))
    assert said[0][0] == 0 and "1 of 2 clips have a video in which no face was found" in said[0][1]
    assert said[1][0] == 1 and "not a crop of the mouth" in " ".join(said[1][1].split())


def test_a_manifest_is_separated_whole_and_what_was_trained_on_is_left_out(root, infer, command):
    """Its rows have both videos, one, and none. The weights were trained on a recording that only the last has."""
    clip, (first, second) = root / KEYS[0], voices(ACTORS)[:, :-123]
    for name, wave in {"a": first, "b": second, "c": np.roll(second, 800), "mix": first + np.roll(second, 800)}.items():
        soundfile.write(f"{name}.wav", wave, 16_000, "FLOAT")
    Path("own.csv").write_text(
        "id,mixture,s1,s2,s1_video,s2_video,split\n"
        f"both,{clip}/mix.wav,b.wav,a.wav,{clip}/s2.mp4,{clip}/s1.mp4,test\n"
        f"one,{clip}/mix.wav,a.wav,b.wav,,{clip}/s2.mp4,test\n"
        "none,mix.wav,a.wav,c.wav,,,dev\n"
    )
    shipped = read_checkpoint("lipsplit:small_gridnet")
    provenance = {"fingerprints": sorted(fingerprints([Source(np.roll(second, 800))]))}
    write_checkpoint(Path("weights"), shipped.model, shipped.tensors, provenance)
    data = "data=manifest", "data.root=own.csv"

    for split in ("null", "dev"):
        assert infer(*data, f"data.split={split}", "separator=weights")[0] == 0
        assert Path("out/none").exists() == (split == "dev")
    shutil.rmtree("weights")

    for split, order, trained in ("null", "given", 0), ("dev", "best", 2):
        assert command("score", *data, f"data.split={split}", "out=out", "metrics=[si_sdr]", "workers=1")[0] == 0
        record = json.loads(Path("out/scores.json").read_text())
        assert (record["order"], record["items_trained_on"]) == (order, trained)
        assert all(float(row["si_sdr"]) > 5 for row in read_items(Path("out")))


def test_either_precision_key_reaches_the_separator(root, infer, monkeypatch):
    def load(settings, precision, **_):
        raise InputError(f"loading in {precision}")

    monkeypatch.setattr("lipsplit.challenge.infer.load", load)
    assert "loading in fp32" in infer()[1]
    assert all("loading in bf16" in infer(f"{key}=bf16")[1] for key in ("precision", "pipeline.precision"))
    assert "differ" in infer("precision=bf16", "pipeline.precision=fp32")[1]


def test_the_data_is_never_written_over(root, infer):
    status, said = infer(f"out={root}")
    assert status == 1 and "references would be overwritten" in said


def test_without_data_it_says_where_to_put_it(infer):
    status, said = infer()
    assert status == 1 and "data/challenge" in said and "organisers" in said and len(said.splitlines()) == 1


@given(st.lists(st.booleans(), min_size=1).filter(any), st.sampled_from("ifd"), st.integers(2, 5))
def test_landmarks_are_read_from_any_pickle_of_arrays(tmp_path_factory, seen, dtype, protocol):
    path, points = tmp_path_factory.getbasetemp() / "face.pkl", np.arange(136).reshape(68, 2).astype(dtype)
    path.write_bytes(pickle.dumps([points if shown else None for shown in seen], protocol))
    face = read_landmarks(path)
    assert (face.quality > 0).tolist() == seen and (face.landmarks[seen] == points).all()


def test_a_pickle_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in (Touch(), np.array([Touch()]), [np.zeros((5, 2))], {"landmarks": []}):
        (tmp_path / "s1.pkl").write_bytes(pickle.dumps(content))
        with pytest.raises(InputError, match=r"s1\.pkl: is not a file of landmarks"):
            read_landmarks(tmp_path / "s1.pkl")
    assert not (tmp_path / "ran").exists()
