"""Recorded values: espnet 202611's TFGridNet and TFGridNetV2, run as by_name.py describes."""

from types import SimpleNamespace

import pytest
import torch
import yaml
from by_name import fill_by_name, noise, probes

from lipsplit.checkpoints import load_model
from lipsplit.errors import ModelError
from lipsplit.models import TFGridNet

SIZES = {"n_fft": 32, "stride": 16, "n_layers": 1, "lstm_hidden_units": 4, "attn_n_head": 2, "attn_approx_qk_dim": 40}


def their_tensors(version, kernel, stride):
    tensors = TFGridNet(32, 16, "hann", 1, 4, 4, kernel, stride, 2, 3, version=version).state_dict()
    if version == 2:
        return tensors
    tensors = {key: x for key, x in tensors.items() if "norm" not in key and "attn_conv" not in key}
    shapes = {f"{axis}_norm.{name}": (1, 4, 1, 1) for axis in ("intra", "inter") for name in ("gamma", "beta")}
    for head in ("Q_0", "Q_1", "K_0", "K_1", "V_0", "V_1"):
        width = 2 if head[0] == "V" else 3
        layers = {"0.weight": (width, 4, 1, 1), "0.bias": (width,), "1.weight": (1,)}
        layers |= dict.fromkeys(("2.gamma", "2.beta"), (1, width, 1, 17))
        shapes |= {f"attn_conv_{head}.{name}": shape for name, shape in layers.items()}
    return tensors | {f"blocks.0.{key}": torch.empty(shape) for key, shape in shapes.items()}


def save(folder, version=2, kernel=4, stride=1, rate="16k", **changes):
    """As ESPnet leaves an experiment. Gives the digest of the tensors' names and shapes."""
    tensors = their_tensors(version, kernel, stride)
    digest = fill_by_name(SimpleNamespace(state_dict=lambda: tensors))
    folder.mkdir(parents=True, exist_ok=True)
    torch.save({f"separator.{key}": x for key, x in tensors.items()}, folder / "valid.loss.best.pth")
    config = {
        "separator": changes.pop("separator", "tfgridnet" if version == 1 else "tfgridnetv2"),
        "separator_conf": SIZES | {"emb_dim": 4, "emb_ks": kernel, "emb_hs": stride, "eps": 1e-5} | changes,
        "train_shape_file": [f"exp/enh_stats_{rate}/train/speech_mix_shape"],
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return digest


@pytest.mark.parametrize(
    ("version", "kernel", "stride", "digest", "expected"),
    [
        (1, 4, 1, "1f46e5f029da", [-0.396123, -0.0150839, -0.0303919, 282.857]),
        (1, 2, 2, "6379ea39de35", [-0.306955, 0.113385, -0.0836148, 289.605]),
        (1, 3, 2, "81cca4277735", [-0.372825, -0.188254, -0.0858603, 285.971]),
        (2, 4, 1, "ef9a6dae0525", [-0.596748, -0.226358, -0.187295, 298.584]),
        (2, 2, 2, "c5333435bd0a", [-0.384615, -0.291105, -0.271571, 293.65]),
    ],
)
def test_both_versions_give_espnets_output(tmp_path, version, kernel, stride, digest, expected):
    folder = tmp_path / "exp/enh_train"
    assert save(folder, version, kernel, stride) == digest
    for source in (tmp_path, folder, folder / "valid.loss.best.pth"):
        model = load_model(source).model
        assert probes(model(noise(1, 500))) == expected
    assert model(noise(1, 3)).shape == (1, 2, 3)


@torch.no_grad()
def test_a_network_for_8_khz_is_given_sound_at_that_rate(tmp_path):
    save(tmp_path, rate="8k")
    power = torch.fft.rfft(load_model(tmp_path).model(noise(1, 4001))).abs().square()
    assert power.shape == (1, 2, 2001)
    assert power[..., 1300:].sum() < 1e-3 * power.sum()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"separator": "tcn"}, "describes tcn"), ({"n_imics": 2}, "n_imics: 2"), ({"n_layers": 2}, "do not fit")],
)
def test_another_network_is_refused(tmp_path, changes, cause):
    save(tmp_path, **changes)
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path)


def test_weights_without_their_config_are_refused(tmp_path):
    save(tmp_path)
    (tmp_path / "config.yaml").unlink()
    with pytest.raises(ModelError, match=r"put the config\.yaml"):
        load_model(tmp_path / "valid.loss.best.pth")
