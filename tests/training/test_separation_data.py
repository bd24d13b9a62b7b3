"""Libri2Mix, the challenge's remix and one's own data, as a separator gets them."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from training_helpers import MINUTE_SEPARATOR, make_libri2mix, voice, write

from lipsplit.data.augment.rng import Rng
from lipsplit.data.datasets.separation_examples import DynamicMixtures, RandomCrops
from lipsplit.data.datasets.source_split import split_by_source
from lipsplit.data.records import Mixture, Source
from lipsplit.errors import ConfigError, InputError
from lipsplit.training.tasks.separator import SeparatorTask


@pytest.fixture
def read(configure, tmp_path):
    """All training examples of one epoch, and all of validation."""

    def examples(*overrides):
        settings = "data.workers=0", f"data.cache={tmp_path / 'cache'}", "model=tfgridnet_tiny", "init_from=null"
        task = SeparatorTask(configure(*settings, *overrides))
        return [
            list(map(side, side.validation_indices(1))) for side in (task.training_batches, task.validation_batches)
        ]

    return examples


def voices_in(batches, candidates):
    """Which of the synthetic voices the references begin with."""
    known = np.stack([voice(number, 16 * 640 - 100)[:2000] for number in candidates])
    known /= np.linalg.norm(known, axis=1, keepdims=True)
    openings = torch.cat([batch.references[0, :, :2000] for batch in batches]).numpy()
    cosines = openings @ known.T / np.linalg.norm(openings, axis=1, keepdims=True)
    assert cosines.max(1).min() > 0.999
    return set(cosines.argmax(1).tolist())


def test_libri2mix_gives_crops_to_train_on_and_whole_mixtures_to_validate_on(read, libri2mix):
    training, validation = read(f"data.root={libri2mix}", "data.segment_seconds=0.1")

    assert [batch.mixtures.shape for batch in training] == [(1, 1600)] * 8
    assert sorted(batch.mixtures.shape[1] for batch in validation) == [2400, 2500, 2600]
    for batch in training + validation:
        torch.testing.assert_close(batch.references.sum(1), batch.mixtures, atol=1e-4, rtol=0)


def test_libri2mix_at_8_khz_and_its_test_set_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="8 kHz"):
        read(f"data.root={make_libri2mix(tmp_path, rate='wav8k')}")
    with pytest.raises(ConfigError, match="test set, which is not for training"):
        read("data=libri2mix_test", f"data.root={make_libri2mix(tmp_path / 'other', [('test', 2)])}")


def test_the_check_names_every_bad_file_before_the_first_step(read, libri2mix, tmp_path):
    folder = shutil.copytree(libri2mix, tmp_path / "copy") / "wav16k/min/train-360"
    names = sorted(path.name for path in (folder / "s1").iterdir())
    (folder / "s1" / names[0]).unlink()
    (folder / "s2" / names[1]).write_bytes(b"<html>")
    write(folder / "s1" / names[2], voice(0), rate=8000)
    write(folder / "s2" / names[3], voice(0, 500))
    write(folder / "mix_clean" / names[4], np.zeros(2800))
    write(folder / "mix_clean" / names[5], np.random.default_rng(1).uniform(-0.1, 0.1, 2400))

    with pytest.raises(InputError, match=r"6 of 8 mixtures.*skip_bad") as raised:
        read(f"data.root={tmp_path / 'copy'}")

    causes = ["is missing", "cannot be read as audio", "is at 8000 Hz", "has 500 samples", "is silent", "does not hold"]
    for name, cause in zip(names, causes, strict=False):
        assert f"{name}: {cause}" in str(raised.value)
    assert len(read(f"data.root={tmp_path / 'copy'}", "data.skip_bad=true")[0]) == 2


@pytest.mark.parametrize("experiment", ["separator_remix", "separator_remix_dynamic"])
def test_no_remix_source_is_on_both_sides(read, challenge, experiment):
    training, validation = read(f"experiment={experiment}", f"data.root={challenge}", "data.passes=8")

    heard, held = voices_in(training, range(12)), voices_in(validation, range(12))
    assert len(held) == 2 and heard == set(range(12)) - held
    assert len(training) == 8 * 9  # Of 12 mixtures in two tracks, one is held out and two share a source with it.


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(15, 29), st.floats(0.1, 5)), min_size=1, max_size=12))
def test_sources_are_known_by_their_sound_whatever_their_name_gain_and_length(pairs):
    def source(number, gain, samples):
        return Source(np.round(gain * voice(number, 26_000)[:samples] * 32768) / 32768, "")

    sounds = [(source(a, gain, 26_000), source(b, 1 / gain, 24_000 + a)) for a, b, gain in [*pairs, (30, 31, 1)]]
    mixtures = [Mixture(str(n), np.zeros(1), sources) for n, sources in enumerate(sounds)]

    split = split_by_source(mixtures, 0.01, "here")

    sides = [
        {n for m in side for n in [*pairs, (30, 31, 1)][int(m.name)][:2]} for side in (split.training, split.validation)
    ]
    assert all(sides) and sides[0].isdisjoint(sides[1])


@given(st.integers(0, 5), st.integers(0, 1000))
def test_mixing_pairs_different_speakers_within_the_spread(index, seed):
    sources = [Source(voice(number), "AAAAAB"[number], f"text {number}") for number in range(6)]

    mixture, references, _, texts = DynamicMixtures(sources, 3200, spread_db=5)(index, Rng(seed))

    assert texts.count("text 5") == 1
    assert abs(20 * torch.log10(references[0].std() / references[1].std())) <= 5.001
    torch.testing.assert_close(references.sum(0), mixture)
    with pytest.raises(InputError, match="two speakers"):
        DynamicMixtures(sources[:5], 3200, spread_db=5)


def test_a_crop_is_drawn_again_if_a_voice_is_silent_and_keeps_a_text_only_if_whole():
    sources = Source(voice(0), "", "all of it"), Source(voice(1) * (np.arange(3200) < 2400), "")
    mixtures = [Mixture("", sources[0].sound + sources[1].sound, sources)]

    examples = [RandomCrops(mixtures, 200)(0, Rng(seed)) for seed in range(50)]

    assert all(example.references.std(1).min() > 0 and example.texts == (None, None) for example in examples)
    assert RandomCrops(mixtures, 4000)(0, Rng(0))[2:] == (3200, ("all of it", None))


@pytest.fixture
def speakers(tmp_path):
    for speaker, take in product(range(5), range(2)):
        write(tmp_path / f"speakers/é{speaker}/take {take}.flac", voice(2 * speaker + take))
    return tmp_path / "speakers"


def listed(separator, header=("audio", "speaker")):
    rows = [header, *((f"é{s}/take {t}.flac", f"é{s}") for s, t in product(range(5), range(2)))]
    return "".join(separator.join(row) + "\r\n" for row in rows)


MANIFESTS = {
    "plain.csv": listed(",").encode(),
    "excel_utf8.csv": ("sep=;\r\n;\r\n" + listed(";", ("Audio Path", "SPEAKER")).replace("\n", "\n;\r\n")).encode(
        "utf-8-sig"
    ),
    "windows.csv": listed(";").replace("/", "\\").encode(),
    "excel_unicode.txt": listed("\t").encode("utf-16"),
    "lines.jsonl": "\n\n".join(
        json.dumps({"audio_filepath": f"é{s}/take {t}.flac", "Speaker": f"é{s}", "duration": 0.2})
        for t, s in product(range(2), range(5))
    ).encode(),
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_however_it_was_saved_equals_the_folder_of_speakers(read, speakers, name):
    (speakers / name).write_bytes(MANIFESTS[name])

    from_folder = read("data=speakers", f"data.root={speakers}", "data.segment_seconds=0.1")
    from_manifest = read("data=manifest", f"data.root={speakers / name}", "data.segment_seconds=0.1")

    assert list(map(len, from_folder)) == [12, 8]  # Three speakers and two, each with four segments of speech.
    torch.testing.assert_close(
        *([b.references for side in sides for b in side] for sides in (from_folder, from_manifest))
    )


def test_a_manifest_can_choose_the_split_and_its_faults_are_named(read, speakers):
    splits = ["train", "Train", "dev", "VAL", "test"]
    rows = "".join(f"é{s}/take 0.flac,{s},{split}\n" for s, split in enumerate(splits))
    settings = "data=manifest", f"data.root={speakers}", "data.segment_seconds=0.1"

    def sizes(text, encoding="utf-8"):
        (speakers / "manifest.csv").write_text(text, encoding=encoding)
        return list(map(len, read(*settings)))

    assert sizes("audio,speaker,split\n" + rows) == [4, 4]
    with pytest.raises(InputError, match=r"manifest\.csv: needs one column called speaker"):
        sizes("audio,who,split\n" + rows)
    with pytest.raises(InputError, match="line 7: has nothing under speaker"):
        sizes(f"audio,speaker,split\n{rows}é0/take 1.flac,,train\n")
    with pytest.raises(InputError, match="save it as UTF-8"):
        sizes("audio,speaker,split\n" + rows, "cp1252")
    with pytest.raises(InputError, match=r"gone\.wav: is missing"):
        sizes(f"audio,speaker,split\n{rows}gone.wav,0,train\n")


def test_speech_of_any_rate_and_channels_trains(train, speakers):
    soundfile.write(speakers / "é0/STEREO.WAV", np.stack([voice(20, 44_100)] * 2, 1), 44_100)
    (speakers / "é0/notes.txt").write_text("not audio")

    assert sum(train("data=speakers", f"data.root={speakers}", *MINUTE_SEPARATOR, "trainer.max_steps=1").sizes) == 30


def test_a_manifest_of_mixtures_trains(read, libri2mix, tmp_path):
    folder = libri2mix / "wav16k/min/train-360"
    rows = [
        f"{path},{folder / 's1' / path.name},{folder / 's2' / path.name}" for path in (folder / "mix_clean").iterdir()
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["Mixture,S1,S2", *rows]))

    assert list(map(len, read("data=manifest", f"data.root={tmp_path}"))) == [7, 1]


def test_a_manifest_of_mixtures_obeys_its_split_column(read, libri2mix, tmp_path):
    folder, splits = libri2mix / "wav16k/min/train-360", ["train"] * 3 + ["dev"] * 2 + ["test"] * 3
    paths = sorted((folder / "mix_clean").iterdir())
    rows = [f"{p},{folder / 's1' / p.name},{folder / 's2' / p.name},{s}" for p, s in zip(paths, splits, strict=True)]
    (tmp_path / "manifest.csv").write_text("\n".join(["mixture,s1,s2,split", *rows]))

    training, validation = read("data=manifest", f"data.root={tmp_path}")

    assert (voices_in(training, range(60)), voices_in(validation, range(60))) == ({0, 1, 2, 50, 51, 52}, {3, 4, 53, 54})


def two_tones(data, progress):
    sources = [Source(voice(number), str(number)) for number in range(data.voices)]
    return DynamicMixtures(sources[2:], 1600, 5), DynamicMixtures(sources[:2], 1600, 5)


def test_a_reader_gives_the_examples_itself(read, monkeypatch):
    monkeypatch.setattr("training_helpers.two_tones", two_tones, raising=False)
    assert list(map(len, read("+data.reader=training_helpers.two_tones", "+data.voices=7"))) == [5, 2]
