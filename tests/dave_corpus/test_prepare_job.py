import hashlib
import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from corpus_helpers import TellingRecogniser, prepare
from hydra import compose, initialize_config_dir

from lipsplit.data import stored_corpus
from lipsplit.data.augment.rng import Rng
from lipsplit.data.corpora.challenge import challenge
from lipsplit.data.corpora.manifest import manifest
from lipsplit.data.datasets.mixture_check import open_mixtures
from lipsplit.data.provenance import fingerprints, is_trained_on
from lipsplit.data.stored_corpus import SUBSETS, StoredCorpus
from lipsplit.dave_corpus import job, shards, transcripts
from lipsplit.errors import ConfigError, InputError, LipsplitError, OutputError
from lipsplit.files import CONFIGS
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet
from lipsplit.progress import no_progress


def digest(wave):
    return hashlib.sha256(np.asarray(wave).tobytes()).hexdigest()[:12]


def digests(folder):
    return [digest(mixture.sound) for mixture in StoredCorpus.open(folder).mixtures(SUBSETS)]


def stopping_at(stage, after=1):
    def progress(name, done, total):
        if name == stage and done >= after:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def copy(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "copy")


@pytest.fixture
def heard(monkeypatch):
    """The waves given to a recogniser whose text for a wave is its digest."""
    waves = []

    def recognise(batch):
        waves.extend(batch)
        return [digest(wave) for wave in batch]

    def recogniser(settings):
        return SimpleNamespace(identity=dict(settings), description="digests", load=lambda *_, batched: recognise)

    monkeypatch.setattr(job, "Recogniser", recogniser)
    return waves


def sides(folder, *overrides):
    pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")
    from lipsplit.training.separation_data import SeparationDataSettings, read_separation_data

    with initialize_config_dir(str(CONFIGS)):
        data = compose("train", ["data=dave", f"data.root={folder}", *overrides]).data
    return read_separation_data(SeparationDataSettings(**data), data, None, no_progress)[:2]


def test_the_audio_is_the_same_for_any_workers_order_or_interruption(raw, tmp_path, monkeypatch):
    pytest.importorskip("pyroomacoustics", reason="needs pyroomacoustics")
    rooms = "corpus.rooms.share=0.5"
    expected = digests(prepare(raw, tmp_path / "one", rooms))
    assert len(set(expected[:24])) == 24
    assert digests(prepare(raw, tmp_path / "two", rooms, "workers=2")) == expected
    backwards = reversed(pickle.loads(pickle.dumps(StoredCorpus.open(tmp_path / "one").mixtures(SUBSETS))))
    assert [digest(mixture.sound) for mixture in backwards] == expected[::-1]

    with pytest.raises(KeyboardInterrupt):
        prepare(
            raw, tmp_path / "stopped", rooms, "corpus.screening.least_snr_db=5", progress=stopping_at("Storing noise")
        )
    with pytest.raises(KeyboardInterrupt):
        prepare(raw, tmp_path / "stopped", rooms, progress=stopping_at("Drawing synthetic"))
    with pytest.raises(InputError, match="no finished corpus"):
        StoredCorpus.open(tmp_path / "stopped")
    monkeypatch.setattr(shards, "atomic_path", None)  # No sound is stored twice.
    assert digests(prepare(raw, tmp_path / "stopped", rooms)) == expected
    assert len([*tmp_path.glob("stopped/sounds/*")]) == len([*tmp_path.glob("one/sounds/*")])


def test_remixes_are_plain_sums_of_sources_that_validation_never_hears(prepared):
    corpus = StoredCorpus.open(prepared)
    remixes, held = corpus.mixtures(["remix"]), corpus.mixtures(["validation"])
    assert len(remixes) == 6 and len(held) >= 1
    for remix in remixes:
        first, second = remix.sources
        assert {first.speaker, second.speaker} == {"A_L", "A_R"}
        assert remix.sound == pytest.approx(first.sound + second.sound, abs=1e-7)
        for source in (source for mixture in held for source in mixture.sources):
            assert np.abs(np.corrcoef([source.sound, first.sound, second.sound])[0, 1:]).max() < 0.5


def test_replay_is_echosets_training_split_with_its_noise(raw, prepared):
    originals = [soundfile.read(path)[0] for path in raw.glob("echoset/train/**/mix.wav")]
    replayed = StoredCorpus.open(prepared).mixtures(["replay"])
    found = [np.abs(np.array(originals) - mixture.sound).max(1) < 1e-3 for mixture in replayed]
    assert np.sum(found, 1).tolist() == [1, 1, 1] and np.sum(found, 0).max() == 1
    assert np.std(replayed[0].sound - sum(source.sound for source in replayed[0].sources)) == pytest.approx(0.01, 0.05)


def test_the_synthetic_test_set_has_speakers_of_its_own(prepared):
    corpus = StoredCorpus.open(prepared)
    heard, held = (
        {source.speaker for mixture in corpus.mixtures([subset]) for source in mixture.sources}
        for subset in ("synthetic", "synthetic_test")
    )
    assert len(held) == 2 and len(heard) == 5 and heard.isdisjoint(held)


def test_additive_mixtures_have_no_noise(prepared):
    noisy, additive = (StoredCorpus.open(prepared).mixtures(["synthetic"], additive)[0] for additive in (False, True))
    assert additive.sound == pytest.approx(sum(source.sound for source in additive.sources), abs=1e-6)
    assert np.std(noisy.sound - additive.sound) > 1e-3


def test_training_gets_the_text_of_exactly_its_audio_and_none_for_replay(raw, copy, heard):
    with pytest.raises(InputError, match="transcribe=true"):
        sides(copy, "data.transcripts=true")
    prepare(raw, copy, "transcribe=true")
    training, validation = sides(copy, "data.transcripts=true")
    examples = [training(index, Rng(index)) for index in range(len(training))]
    assert len(examples) == 24 + 6 + 3
    assert all(example.texts == tuple(map(digest, example.references)) for example in examples[:30])
    assert {example.texts for example in examples[30:]} == {(None, None)}
    assert validation(0, Rng(0)).samples == 32_000
    with pytest.raises(ConfigError, match="segment_seconds"):
        sides(copy, "data.transcripts=true", "data.segment_seconds=2")


def test_transcribing_resumes_and_never_mixes_recognisers(raw, copy, heard, monkeypatch):
    for module in (stored_corpus, transcripts):
        monkeypatch.setattr(module, "ITEMS_PER_TRANSCRIPT_FILE", 5)
    with pytest.raises(KeyboardInterrupt):
        prepare(raw, copy, "transcribe=true", progress=stopping_at("Transcribing", 2))
    assert len(heard) == 20
    with pytest.raises(ConfigError, match="repeat that recogniser"):
        prepare(raw, copy, "transcribe=true", "recogniser=whisper")
    prepare(raw, copy, "transcribe=true")
    assert len(heard) == 60
    mixtures = StoredCorpus.open(copy).mixtures(["synthetic", "remix"], transcripts=True)
    assert all(source.text == digest(source.sound) for mixture in mixtures for source in mixture.sources)


def test_each_device_transcribes_a_share_in_batches(copy):
    corpus = StoredCorpus.open(copy)
    transcripts.transcribe(corpus, TellingRecogniser(), ["first", "second"], 12, no_progress)
    for subset, text in ("synthetic", "first, 12"), ("remix", "second, 12"):
        mixtures = corpus.mixtures([subset], transcripts=True)
        assert {source.text for mixture in mixtures for source in mixture.sources} == {text}


def test_what_the_corpus_trains_on_is_recognised_in_the_dev_set(raw, prepared):
    stored = StoredCorpus.open(prepared)
    known = fingerprints(stored.mixtures(["remix"]).dry_sources())
    assert any(is_trained_on(clip, known) for clip in challenge(raw / "challenge", "dev").train)
    assert not any(is_trained_on(clip, known) for clip in stored.mixtures(["validation"]))


def test_wav_files_hold_the_rendered_audio_and_can_be_read_as_a_manifest(raw, copy, heard):
    prepare(raw, copy, "transcribe=true", "wavs=[synthetic]")
    written = open_mixtures(manifest(copy / "wavs/synthetic.jsonl").train, False, no_progress)
    for file, rendered in zip(written, StoredCorpus.open(copy).mixtures(["synthetic"], transcripts=True), strict=True):
        assert np.abs(file.sound[:] - rendered.sound).max() < 1e-4
        assert np.abs(file.sources[1].sound[:] - rendered.sources[1].sound).max() < 1e-4
        assert [(source.speaker, source.text) for source in file.sources] == [
            (source.speaker, source.text) for source in rendered.sources
        ]


def test_wespeaker_compares_the_voices_by_default(raw, tmp_path):
    torch.manual_seed(0)
    torch.save(WeSpeakerResNet().state_dict() | {"projection.weight": torch.zeros(3, 256)}, tmp_path / "model_5.pt")
    wespeaker = "corpus.pairing.embedder=wespeaker", f"corpus.pairing.weights={tmp_path}"
    alone = "corpus.meetings.alimeeting=null", "corpus.meetings.misp=null", "corpus.synthetic.test_count=0"
    # To a random network, all voices are one.
    with pytest.raises(InputError, match="sound alike"):
        prepare(raw, tmp_path / "out", *wespeaker, *alone, "corpus.pairing.most_similar=0.5")
    assert {np.load(path).shape for path in tmp_path.glob("out/sounds/*.npy")} == {(1, 256)}


def test_a_finished_corpus_is_never_changed(raw, copy):
    before = digests(copy)
    assert digests(prepare(raw, copy, "workers=2")) == before
    with pytest.raises(ConfigError, match=r"was made with corpus\.seed=0, not 1"):
        prepare(raw, copy, "corpus.seed=1")
    assert digests(copy) == before


def test_the_released_corpus_opens_and_counts_as_finished(shared, tmp_path, caplog):
    folder = shutil.copytree(shared / "released/e8866b3/corpus", tmp_path / "corpus")
    mixture = StoredCorpus.open(folder).mixtures(["synthetic"], transcripts=True)[0]
    assert mixture.sound.shape == mixture.sources[0].sound.shape
    assert mixture.sources[0].speaker and mixture.sources[0].text
    assert len(set(digests(folder))) == 9

    stored = json.loads((folder / "corpus.json").read_text())["settings"]
    caplog.set_level("INFO", "lipsplit")
    prepare(tmp_path, folder, *(f"{key}={json.dumps(value)}" for key, value in stored.items()))
    assert "drawn already" in caplog.text


def test_a_folder_of_other_files_is_left_alone(raw, tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(OutputError, match="not a prepared corpus"):
        prepare(raw, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("corpus.meetings.misp=nowhere", "nowhere: has no misp files.*corpus.meetings.misp=null"),
        ("corpus.noise.root=nowhere", "nowhere.*MUSAN"),
        ("corpus.replay.count=5", "has 4 mixtures"),
        ("corpus.remix.root=nowhere", "nowhere.*corpus.remix.root=FOLDER"),
        ("corpus.remix.tracks=[2]", "track2"),
        ("corpus.synthetic.seconds=[8,4]", r"seconds: must be \[lowest,highest\]"),
        ("corpus.rooms.share=50", "rooms.share must be less than or equal to 1"),
        ("corpus.pairing.embedder=other", "'wespeaker' or 'voiceprint'"),
        ("wavs=true", "wavs must be a valid list"),
        ("workers=many", "workers must be a valid integer"),
    ],
)
def test_what_is_wrong_is_said_before_anything_is_written(raw, tmp_path, override, message):
    with pytest.raises(LipsplitError, match=message):
        prepare(raw, tmp_path / "out", override)
    assert not (tmp_path / "out").exists()


def test_screening_that_keeps_nothing_gives_its_reasons(raw, tmp_path):
    with pytest.raises(InputError, match=r"(?s)no turn of any meeting.*aishell4.*2 noisy"):
        prepare(raw, tmp_path / "out", "corpus.screening.least_snr_db=90")


def test_a_damaged_or_newer_corpus_is_refused(copy):
    sound = copy / "sounds" / StoredCorpus.open(copy).files[0]
    sound.write_bytes(sound.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{sound.name}: is missing or cut short"):
        StoredCorpus.open(copy)
    np.savez(copy / "draws.npz", format_version=2)
    with pytest.raises(InputError, match="format version 2"):
        StoredCorpus.open(copy)
    (copy / "draws.npz").write_text(json.dumps("no archive"))
    with pytest.raises(InputError, match="is damaged"):
        StoredCorpus.open(copy)


def test_rendering_needs_neither_pyav_nor_pyroomacoustics(prepared):
    code = (
        "import pathlib, sys; sys.modules.update(av=None, pyroomacoustics=None);"
        "from lipsplit.data.stored_corpus import StoredCorpus;"
        "print(len(list(StoredCorpus.open(pathlib.Path(sys.argv[1])).mixtures(['synthetic']))))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, prepared], text=True) == "24\n"


def test_runs_at_once_share_the_transcribing(copy, heard, monkeypatch):
    for module in (stored_corpus, transcripts):
        monkeypatch.setattr(module, "ITEMS_PER_TRANSCRIPT_FILE", 5)
    recogniser = job.Recogniser({})
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda _: transcripts.transcribe(StoredCorpus.open(copy), recogniser, ["cpu"], 4, no_progress), range(2)
            )
        )
    assert len(heard) == 60
    assert StoredCorpus.open(copy).mixtures(["remix"], transcripts=True)[5].sources[0].text
