"""Classes that are named by `_target_`: weights and pipeline files never import one unless the user allows it."""

import json
import sys

import pytest
import torch
from by_name import noise

import lipsplit
from lipsplit.checkpoints import load_model, read_checkpoint, write_checkpoint
from lipsplit.errors import ConfigError, ModelError
from lipsplit.models.registry import build_model
from lipsplit.pipeline.settings import read_settings

MODULE = """
from dataclasses import dataclass
from subprocess import Popen

import numpy as np
from torch import nn

from lipsplit.associate.votes.base import Calibration, Evidence


class Net(nn.Module):
    def __init__(self, taps, last=None):
        super().__init__()
        self.conv, self.last = nn.Conv1d(1, 2, taps, padding="same"), last or nn.Identity()

    def forward(self, mixture):
        return self.last(self.conv(mixture[:, None]))


@dataclass(frozen=True)
class Constant:
    value: float = 0.0
    needs_voices = False
    calibration = Calibration(1.0, 0.0)

    def score(self, clip, streams):
        values = np.full((len(streams), len(clip.faces), 1, clip.frames), self.value, np.float32)
        return Evidence(values, np.ones_like(values))
"""
NET = {"_target_": "their_lab.Net", "taps": 3}


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """A folder of weights of their_lab.Net. That module can be imported, and is not yet."""
    (tmp_path / "their_lab.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    write_checkpoint(tmp_path / "run/best", NET, build_model(NET, "separator").state_dict(), {"trained_on": ["a"]})
    del sys.modules["their_lab"]
    yield tmp_path / "run"
    sys.modules.pop("their_lab", None)


def describe(weights, description):
    (weights / "best/config.json").write_text(json.dumps({"format_version": 1, "model": description}))


@pytest.mark.parametrize("allowed", [[], ["their"], ["their_lab.Other"]])
@pytest.mark.parametrize("description", [NET, {"architecture": "avclip", "audio": [{"part": NET}], "video": {}}])
def test_weights_alone_import_nothing(weights, allowed, description):
    describe(weights, description)
    with pytest.raises(ModelError, match="--allow-import their_lab"):
        load_model(weights, allow_imports=allowed)
    assert "their_lab" not in sys.modules


def test_an_allowed_class_loads_with_its_provenance_and_separates(weights):
    assert read_checkpoint(weights).provenance == {"trained_on": ["a"]}
    pipeline = lipsplit.load("fast", separator=weights, allow_imports="their_lab")
    assert pipeline.models["separator"]["architecture"] == "their_lab.Net"
    assert len(pipeline.separate(lipsplit.Clip(0.1 * noise(8000).numpy())).voices) == 2


def test_an_installed_entry_point_allows_its_module(weights, tmp_path):
    (info := tmp_path / "their_lab-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: their_lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[lipsplit.plugins]\ntheir_lab = their_lab\n")
    assert load_model(weights).model(noise(1, 50)).shape == (1, 2, 50)


def test_a_part_is_built_too_if_it_is_allowed(weights):
    describe(weights, NET | {"last": {"_target_": "torch.nn.Tanh"}})
    with pytest.raises(ModelError, match="--allow-import torch"):
        load_model(weights, allow_imports=["their_lab"])
    assert isinstance(load_model(weights, allow_imports=["their_lab", "torch.nn"]).model.last, torch.nn.Tanh)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("their_lab.Popen", "not a class that its package defines"),
        ("their_lab.Constant", "not a torch.nn.Module"),
        ("their_lab.Absent", "cannot be imported"),
        ("lipsplit.models.registry.import_module", "not a class"),
    ],
)
def test_only_a_network_of_the_allowed_package_is_built(weights, target, cause):
    describe(weights, {"_target_": target})
    with pytest.raises(ModelError, match=cause):
        load_model(weights, allow_imports=["their_lab"])


def test_a_vote_is_imported_only_if_it_is_allowed_and_its_options_are_checked(weights):
    settings = read_settings("fast").model_dump()
    settings["votes"]["mine"] = {"_target_": "their_lab.Constant", "options": {"value": 2}}
    with pytest.raises(ConfigError, match=r"the vote mine .*--allow-import their_lab"):
        lipsplit.load(settings)
    assert "their_lab" not in sys.modules
    assert lipsplit.load(settings, allow_imports=["their_lab"]).votes[-1].scorer.value == 2
    settings["votes"]["mine"]["options"] = {"valeu": 2}
    with pytest.raises(ConfigError, match=r"votes\.mine\.options\.valeu is not a setting"):
        lipsplit.load(settings, allow_imports=["their_lab"])
