import pytest
from hydra import compose, initialize_config_dir

from lipsplit.data.corpora import read_corpus
from lipsplit.data.corpora.speakers import speakers
from lipsplit.data.records import files_by_speaker
from lipsplit.errors import ConfigError
from lipsplit.files import CONFIGS

LAYOUTS = {
    "lrs3": ["pretrain/talkA/00001.mp4", "trainval/talkB/50001.mp4"],
    "lrs2": ["mvlrs_v1/pretrain/talkA/00001.mp4", "mvlrs_v1/main/talkB/00002.mp4"],
    "voxceleb2": ["dev/mp4/talkA/video/00001.mp4", "dev/mp4/talkB/video/00001.mp4"],
    "grid": ["s1/bbaf2n.mpg", "s2/s2/bbaf2n.mpg"],
}


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize("corpus", LAYOUTS)
def test_each_corpus_of_faces_is_found_without_its_test_set(tmp_path, corpus):
    others = ["test/talkC/00001.mp4", "test/mp4/talkC/video/00001.mp4", "mvlrs_v1/main/talkC/00003.mp4"]
    touch(tmp_path, [*LAYOUTS[corpus], *others, "trainval/talkB/._50001.mp4", "__MACOSX/s1/._bbaf2n.mpg"])
    for name, line in ("pretrain", "talkA/00001"), ("train", "talkB/00002"), ("test", "talkC/00003 NF"):
        (tmp_path / f"{name}.txt").write_text(line + "\r\n")
    with initialize_config_dir(str(CONFIGS)):
        clips = read_corpus(compose("pack", [f"data={corpus}"]).data, root=tmp_path).train

    assert [clip.sources[0].video for clip in clips] == [tmp_path / name for name in LAYOUTS[corpus]]
    assert len({clip.sources[0].speaker for clip in clips}) == 2


def test_all_of_librispeech_gives_its_training_speakers(tmp_path):
    parts = {"train-clean-100": "1", "train-other-500": "2", "test-clean": "3"}
    touch(tmp_path / "LibriSpeech", [f"{part}/{speaker}/9/a.flac" for part, speaker in parts.items()])
    for root in (tmp_path, tmp_path / "LibriSpeech"):
        assert list(files_by_speaker(speakers(root).train)) == ["1", "2"]


def test_single_speakers_cannot_be_scored(score, root):
    touch(root, ["anna/1.wav"])
    with pytest.raises(ConfigError, match="data=speakers holds no mixtures"):
        score("data=speakers")
