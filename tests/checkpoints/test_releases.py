"""Files in their makers' layouts. The tensors are our own networks', so this tests unwrapping and not the names."""

import json
from functools import partial

import pytest
import safetensors.torch
import torch
from by_name import noise

from lipsplit.checkpoints import RELEASES, load_model
from lipsplit.errors import ModelError
from lipsplit.models.enhancers.mossformergan import MossFormerGAN
from lipsplit.models.fan import FAN
from lipsplit.models.matchers.stable_syncnet import StableSyncNet
from lipsplit.models.matchers.syncnet import SyncNet
from lipsplit.models.registry import ARCHITECTURES
from lipsplit.models.separators.tiger import Tiger
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet

TINY = {"channels": 8, "hidden": 12, "repeats": 2, "depth": 4}


THEIRS = {"out_channels": 8, "in_channels": 12, "num_blocks": 2, "upsampling_depth": 4, "win": 640, "stride": 160}


def tiny(**changes):
    torch.manual_seed(0)
    return Tiger(**TINY | changes)


@pytest.mark.parametrize(
    ("name", "network", "as_released"),
    [
        ("wespeaker", WeSpeakerResNet, lambda tensors: tensors | {"projection.weight": torch.ones(9, 256)}),
        ("syncnet", SyncNet, lambda tensors: {key: x for key, x in tensors.items() if "num_batches" not in key}),
        ("stable_syncnet", partial(StableSyncNet, 32), lambda tensors: {"state_dict": tensors, "global_step": 7}),
        ("mossformergan", MossFormerGAN, lambda tensors: {"model": {f"module.{key}": x for key, x in tensors.items()}}),
        ("fan", partial(FAN, 16), dict),
    ],
)
def test_a_released_file_loads_whole_or_not_at_all(name, network, as_released, tmp_path, monkeypatch):
    monkeypatch.setattr("lipsplit.checkpoints.loading.build_model", lambda *_: network())
    tensors, file = dict(network().state_dict()), tmp_path / RELEASES[name].file
    role = ARCHITECTURES[name].role
    file.parent.mkdir(exist_ok=True)
    torch.save(as_released(tensors), file)

    model = load_model(str(tmp_path), role).model

    torch.testing.assert_close(dict(model.state_dict()), tensors)
    assert not model.training
    del tensors[next(iter(tensors))]
    torch.save(as_released(tensors), file)
    with pytest.raises(ModelError, match="do not fit"):
        load_model(str(file), role)
    file.unlink()
    with pytest.raises(ModelError, match=f"Download {RELEASES[name].file} from https"):
        load_model(str(tmp_path), role)


def save_as_theirs(folder, prefix="", **changes):
    safetensors.torch.save_file(
        {prefix + key: x for key, x in tiny().state_dict().items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(json.dumps(THEIRS | {"sample_rate": 16_000, "att_stride": 1} | changes))
    return folder


@pytest.mark.parametrize("prefix", ["", "audio_model."])
@torch.no_grad()
def test_the_authors_config_is_recognised_and_gives_the_repeats(tmp_path, prefix):
    model, _ = load_model(save_as_theirs(tmp_path, prefix, num_blocks=3), "separator")
    assert torch.equal(model(noise(1, 900)), tiny(repeats=3).eval()(noise(1, 900)))


def test_the_authors_hub_repository_is_read(tmp_path, monkeypatch):
    served = save_as_theirs(tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: {"someone/tiger": served}[name])
    assert load_model("someone/tiger", "separator")[1].model["architecture"] == "tiger"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sample_rate": 44_100}, "44100 Hz"),
        ({"upsampling_depth": 5}, "do not fit"),
        ({"num_blocks": 0}, "repeats must be"),
        ({"att_n_head": 0}, "heads"),
        ({"win": 256}, "fft_size must be"),
    ],
)
def test_a_config_that_does_not_suit_is_refused(tmp_path, changes, cause):
    with pytest.raises(ModelError, match=cause):
        load_model(save_as_theirs(tmp_path, **changes), "separator")
