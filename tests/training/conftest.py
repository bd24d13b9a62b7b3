import logging

import pytest
from hydra import compose, initialize_config_dir

from lipsplit.files import CONFIGS
from lipsplit.progress import no_progress

pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")

from training_helpers import MINUTE_SEPARATOR, make_challenge, make_libri2mix

from lipsplit.training import trainer


@pytest.fixture
def configure():
    def composed(*overrides):
        with initialize_config_dir(str(CONFIGS)):
            return compose("train", list(overrides))

    return composed


@pytest.fixture
def train(configure, tmp_path, monkeypatch):
    """Runs `train.py` in this process, in an empty folder, and gives the finished task."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LIPSPLIT_DATA", raising=False)
    monkeypatch.setattr(logging.getLogger("lipsplit"), "propagate", True)

    def trained(*overrides, progress=no_progress):
        return trainer.train(configure("data.workers=0", "trainer.accelerator=cpu", *overrides), progress)

    return trained


@pytest.fixture(scope="session")
def libri2mix(tmp_path_factory):
    return make_libri2mix(tmp_path_factory.mktemp("Libri2Mix"))


@pytest.fixture(scope="session")
def challenge(tmp_path_factory):
    return make_challenge(tmp_path_factory.mktemp("challenge"))


@pytest.fixture
def separator_settings(libri2mix):
    """Four steps an epoch."""
    return [*MINUTE_SEPARATOR, f"data.root={libri2mix}", "trainer.max_epochs=2"]
