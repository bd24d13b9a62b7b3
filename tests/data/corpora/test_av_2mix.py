"""Made-up names in the form of the lists in github.com/JusperLee/CTCNet at c8112b7."""

import pytest

from lipsplit.data.corpora.av_2mix import av_2mix
from lipsplit.errors import ConfigError, InputError

# For each: the folder of sound, a mixture's name, and its two videos in the original corpus.
LAYOUTS = {
    "lrs2": (
        "lrs2_rebuild/audio",
        "6000000000000000001_00004_3.2867_6000000000000000002_00057_-3.2867",
        ["mvlrs_v1/main/6000000000000000001/00004.mp4", "mvlrs_v1/main/6000000000000000002/00057.mp4"],
    ),
    "lrs3": (
        "audio",
        "aB_12345_cd_00001_8e-05_Zz0123456ab_50002_-8e-05",
        ["test/aB_12345_cd/00001.mp4", "trainval/Zz0123456ab/50002.mp4"],
    ),
    "voxceleb2": (
        "audio_10w",
        "id00001_-a_b-c_d012_00472_2_id00002_ABCDEFGHIJK_00099_-2",
        ["test/mp4/id00001/-a_b-c_d012/00472.mp4", "dev/mp4/id00002/ABCDEFGHIJK/00099.mp4"],
    ),
}


@pytest.fixture(params=LAYOUTS)
def original(request, root, out, voice, write):
    audio, name, videos = LAYOUTS[request.param]
    for split in ("tr", "cv", "tt"):
        for part, wave in ("mix", voice(0) + voice(1)), ("s1", voice(0)), ("s2", voice(1)):
            write(root / audio / f"wav16k/min/{split}/{part}/{name}.wav", wave)
    for video in [*videos, "mvlrs_v1/pretrain/6000000000000000001/00004.mp4"]:
        (root / "videos" / video).parent.mkdir(parents=True, exist_ok=True)
        (root / "videos" / video).touch()
    return request.param


def test_each_source_finds_its_video_in_the_original_corpus(original, root):
    audio, name, videos = LAYOUTS[original]
    corpus = av_2mix(root, original, videos=root / "videos")

    (mixture,) = corpus.test
    assert (mixture.name, corpus.train) == (name, ())
    assert [source.video for source in mixture.sources] == [root / "videos" / video for video in videos]
    assert [source.path for source in mixture.sources] == [
        root / audio / f"wav16k/min/tt/{part}/{name}.wav" for part in ("s1", "s2")
    ]
    for folder in (root / audio, root / audio / "wav16k/min"):
        training = av_2mix(folder, original, "tr")
        assert [part[0].path.parts[-3] for part in (training.train, training.validation)] == ["tr", "cv"]


def test_a_wrong_folder_or_corpus_is_named(original, root):
    with pytest.raises(InputError, match="no audio/wav16k/min/tt/mix here"):
        av_2mix(root / "videos", original)
    with pytest.raises(ConfigError, match="has none of the folders"):
        av_2mix(root, original, videos=root)
    with pytest.raises(InputError, match="is not named after two clips"):
        av_2mix(root, "lrs2" if original != "lrs2" else "voxceleb2")


def test_it_is_scored_in_the_given_order_unless_no_face_chose_that(original, score, table, voice, write, out):
    clip = out / LAYOUTS[original][1]
    for name, seed in ("s1.wav", 1), ("s2.wav", 0):
        write(clip / name, voice(seed))
    assert score(f"data={original}_2mix").summaries[0].means["si_sdr"].value < -10
    (clip / "result.json").write_text('{"format_version": 1, "faces": [], "assigned": false}')
    assert score(f"data={original}_2mix").summaries[0].means["si_sdr"].value > 60
