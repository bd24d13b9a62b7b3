"""The experiments of DAVE's Table 2, on a corpus of three items and with tiny random networks."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_dir

pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lipsplit.checkpoints import read_checkpoint
from lipsplit.data.rendering import plain_draws
from lipsplit.data.stored_corpus import SOUND, SOUNDS_FOLDER, SUBSETS, StoredCorpus
from lipsplit.errors import ModelError
from lipsplit.files import CONFIGS
from lipsplit.progress import no_progress
from lipsplit.training.trainer import train

STAGES = {
    "dave_baseline": [],
    "dave_cer": ["cer"],
    "dave_speaker": ["cer", "speaker"],
    "dave_perceptual": ["cer", "speaker", "stoi", "pesq", "utmos"],
}
SMALL = ["data.batch_size=2", "data.workers=0", "trainer.accelerator=cpu", "trainer.log_every_n_steps=1"]


def configure(*overrides):
    with initialize_config_dir(str(CONFIGS)):
        return compose("train", list(overrides))


def curves(run_folder):
    events = EventAccumulator(str(run_folder / "tensorboard")).Reload()
    return {tag: [event.value for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.fixture
def corpus(tmp_path, monkeypatch, buzz):
    """Where `data=dave` looks: one synthetic item with a text, one replay item, and one to validate on."""

    def make(samples):
        folder = tmp_path / "data/dave"
        (folder / SOUNDS_FOLDER).mkdir(parents=True)
        torch.cat([buzz(seed, samples) for seed in range(6)]).half().numpy().tofile(folder / SOUNDS_FOLDER / "voices")
        sounds = np.array([(0, n * samples, (n + 1) * samples, n) for n in range(6)], SOUND)
        draws = {subset: plain_draws(0) for subset in SUBSETS}
        for number, subset in enumerate(("synthetic", "replay", "validation")):
            draws[subset] = plain_draws(1)
            draws[subset]["samples"], draws[subset]["voices"] = samples, (2 * number, 2 * number + 1)
        stored = StoredCorpus(folder, ["voices"], list("abcdef"), sounds, draws)
        stored.save()
        stored.transcript_file("synthetic", 0).parent.mkdir()
        stored.transcript_file("synthetic", 0).write_text(json.dumps([["今天开会", ""]]))

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LIPSPLIT_DATA", raising=False)
    return make


@pytest.mark.second_device
def test_each_stage_starts_from_the_one_before(corpus, fun_asr_folder, wespeaker_folder, utmos_folder, tmp_path):
    corpus(8000)
    folders = {"cer": fun_asr_folder, "speaker": wespeaker_folder, "utmos": utmos_folder}
    earlier = None
    for stage, losses in STAGES.items():
        models = [f"losses.{name}.model={folders[name]}" for name in losses if name in folders]
        settings = [*SMALL, "trainer.max_steps=1", "scheduler.warmup_steps=0", *(models or ["model=tiger_tiny"])]

        task = train(configure(f"experiment={stage}", *settings), no_progress)

        weights, logged = read_checkpoint(f"runs/{stage}").tensors, curves(tmp_path / "runs" / stage)
        if earlier:  # Adam's first step moves a weight by the learning rate, and no further.
            assert max((weights[key] - earlier[key]).abs().max() for key in weights) == pytest.approx(1e-3, rel=0.01)
        assert (task.loss_weights > 0).tolist() == [True] * len(losses)
        assert all(logged[f"train/{name}"][0] > 0 for name in losses)
        earlier = weights


def test_a_model_that_is_not_there_stops_the_stage_unless_its_weight_is_zero(corpus):
    corpus(4000)
    settings = ["experiment=dave_speaker", "model=tiger_tiny", "init_from=null", *SMALL, "trainer.max_steps=1"]
    settings += ["losses.cer.model=./absent", "losses.cer.weight=0", "losses.speaker.model=./absent"]
    with pytest.raises(ModelError, match=r"absent: no such.*losses.speaker.model"):
        train(configure(*settings), no_progress)
    assert not train(configure(*settings, "losses.speaker.weight=0"), no_progress).auxiliary_losses


def test_two_processes_train_tiger_m_while_one_has_a_replay_item_without_text(corpus, fun_asr_folder, tmp_path):
    """A batch is the whole corpus. The repeats share their weights, so two of them use all that twelve do."""
    corpus(4000)
    settings = ["experiment=dave_cer", "model=tiger_m", "model.repeats=2", "init_from=null", *SMALL]
    settings += [f"losses.cer.model={fun_asr_folder}", "trainer.devices=2", "trainer.max_steps=2"]

    done = subprocess.run([sys.executable, "-m", "lipsplit", "train", *settings], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert sum(tensor.numel() for tensor in read_checkpoint("runs/dave_cer").tensors.values()) == 2_557_228
    logged = curves(tmp_path / "runs/dave_cer")
    assert logged["train/skipped_steps"] == [0, 0]
    assert all(0 < value < np.inf for value in logged["train/cer"])
