"""What weights record of their training."""

from pathlib import Path

import pytest
import yaml
from training_helpers import MINUTE_SEPARATOR, voice, write

from lipsplit.checkpoints import read_checkpoint
from lipsplit.data.corpora.libri2mix import libri2mix as read_libri2mix
from lipsplit.data.datasets.source_split import split_remix
from lipsplit.data.provenance import is_trained_on
from lipsplit.data.records import Mixture


def heard(run, mixtures):
    known = set(read_checkpoint(run).provenance["fingerprints"])
    return [is_trained_on(mixture, known) for mixture in mixtures]


@pytest.mark.parametrize("experiment", ["separator_remix", "separator_remix_dynamic"])
def test_weights_know_their_data_and_their_parents(train, separator_settings, libri2mix, challenge, experiment):
    first = train(*separator_settings, "trainer.max_steps=1", "out=runs/first")
    settings = [f"experiment={experiment}", f"data.root={challenge}", f"init_from={Path('runs/first').absolute()}"]
    for steps in (1, 2):
        second = train(*settings, "data.segment_seconds=0.1", "optimizer.lr=0", f"trainer.max_steps={steps}", "out=run")

    split, corpus = split_remix(challenge, None, 0.1, False), read_libri2mix(libri2mix, "train-360", "dev")
    assert all(heard("run", [*split.training, *corpus.train]))
    assert not any(heard("run", [*split.validation, *corpus.validation]))
    record = read_checkpoint("run").provenance
    assert (record["step"], record["score"], record["data"]["name"]) == (2, second.state.best_score, "challenge_dev")
    (parent,) = record["parents"]
    assert (parent["source"], parent["sha256"]) == ("first", read_checkpoint("runs/first").sha256)
    assert (parent["score"], parent["data"]["split"]) == (first.state.best_score, "train-360")

    _, metadata, card = Path("run/best/README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(metadata)["pipeline_tag"] == "audio-to-audio"
    assert f"{second.state.best_score:.3f}" in card and "`first`, trained on libri2mix" in card
    assert str(challenge.parent) not in card + Path("run/best/config.json").read_text()


def test_of_a_folder_of_speakers_the_held_out_ones_are_not_recorded(train, tmp_path):
    files = [write(tmp_path / f"voices/{n // 2}/{n}.wav", voice(n, 16_000)) for n in range(10)]

    train("data=speakers", "data.root=voices", *MINUTE_SEPARATOR, "trainer.max_steps=1", "out=run")

    found = heard("run", [Mixture.of_speech(file, "") for file in files])
    assert sum(found) == 6 and found[::2] == found[1::2]
