"""`infer.py` on folders of the challenge's layout."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scenes import Picture, actor, default_pipeline, film, save, voices

from lipsplit.cli.main import main
from lipsplit.data.corpora.challenge import read_landmarks
from lipsplit.errors import InputError
from lipsplit.media.video import VideoFrames
from lipsplit.metrics import si_sdr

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


def assert_right(key, actors):
    for speaker, voice in zip(("s1", "s2"), voices(actors), strict=True):
        wave, rate = soundfile.read(Path("out", key, f"{speaker}.wav"))
        assert rate == 16_000 and si_sdr(wave, voice[:-123]) > 5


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
