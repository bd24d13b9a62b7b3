"""Recorded values: sarulab-speech/UTMOSv2 @cc2700d, run as by_name.py describes."""

import numpy as np
import pytest
import torch
from by_name import fill_by_name, noise, probes
from corpus_helpers import voice as buzz

from lipsplit.checkpoints import load_weights, read_tensors
from lipsplit.models.quality.utmos_inputs import UtmosInputs


def voice(seed, seconds=1.5):
    return buzz(seconds, 100 + 37 * seed, silence=0).astype(np.float32)


@pytest.fixture
def utmosv2():
    pytest.importorskip("transformers", reason="needs the extra 'metrics'")
    from lipsplit.models.quality.utmosv2 import UTMOSv2

    return UTMOSv2


@pytest.fixture
def tiny_utmos(utmosv2):
    wav2vec2 = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    return utmosv2(wav2vec2 | {"conv_dim": [8] * 7}, channel_multiplier=0.1, depth_multiplier=0.1).eval()


def test_utmos_inputs_match_upstream():
    crop, images = UtmosInputs()(noise(30_000) * torch.linspace(0, 1, 30_000) ** 4, np.random.RandomState(0))
    assert (crop.shape, images.shape) == ((48_000,), (2, 4, 512, 512))
    assert crop[0].item() == pytest.approx(-5.07075e-05, rel=1e-4)
    assert probes(images) == [0, 0.5157, 0.8928, 1196174.8]


@torch.no_grad()
def test_utmos_matches_upstream(utmosv2):
    model = utmosv2().eval()
    assert fill_by_name(model) == "66753dfbdea2"
    crop, images = UtmosInputs()(noise(20_000), np.random.RandomState(0))
    assert model(crop[None], images[None]).item() == pytest.approx(0.180857, abs=1e-4)

    # Under these weights an image fades out long before the last layer, unless each norm rescales it.
    model.spec_long.backbones.train()
    features = model.spec_long(noise(1, 1, 4, 128, 100).repeat(1, 2, 1, 1, 1))
    assert probes(features) == [0.0070, -0.1453, 0.1153, 543.7308]


def test_utmos_repeats_for_an_item_in_any_batch_and_changes_with_the_seed(tiny_utmos):
    from lipsplit.metrics.utmos import Utmos

    waves = [voice(0, 4), voice(1, 0.2)]
    together = Utmos(tiny_utmos, "cpu", seed=0)(waves)
    assert Utmos(tiny_utmos, "cpu", seed=0)(waves[::-1]) == pytest.approx(together[::-1], abs=1e-6)
    assert Utmos(tiny_utmos, "cpu", seed=1)(waves[:1]) != pytest.approx(together[:1], abs=1e-4)


def test_both_branches_of_utmos_pass_a_gradient_to_the_wave(tiny_utmos):
    wave = torch.from_numpy(np.pad(voice(0), (0, 8000))).requires_grad_()
    crop, images = UtmosInputs(image_size=32)(wave, np.random.RandomState(0))
    for branch in (tiny_utmos.ssl(crop[None]), tiny_utmos.spec_long(images[None])):
        (gradient,) = torch.autograd.grad(branch.square().sum(), wave)
        assert gradient.isfinite().all()
        assert gradient.any()


def test_utmos_weights_saved_by_an_older_torch_load(tiny_utmos, tmp_path):
    old = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    saved = {key: tensor + 1 for key, tensor in tiny_utmos.state_dict().items()}
    prefix = "ssl.encoder.model.encoder.pos_conv_embed.conv."
    renamed = dict(saved)
    for new_name, old_name in old.items():
        renamed[prefix + old_name] = renamed.pop(prefix + new_name)
    torch.save(renamed, tmp_path / "old.pth")

    load_weights(tiny_utmos, read_tensors(tmp_path / "old.pth"), "old.pth")

    torch.testing.assert_close(dict(tiny_utmos.state_dict()), saved)
