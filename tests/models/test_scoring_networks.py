"""Expected values were recorded from the upstream code, on noise and with the weights of `fill_by_name`."""

import numpy as np
import pytest
import torch
from by_name import fill_by_name, landmarks_of, noise
from torch.nn.utils.rnn import pad_sequence

from lipsplit.checkpoints.foreign import load_strictly
from lipsplit.models.frontends.kaldi_fbank import KaldiFbank
from lipsplit.models.frontends.slaney import slaney_filters
from lipsplit.models.quality.efficientnetv2 import DepthwiseBlock, FusedBlock, PlainBlock, Stage
from lipsplit.models.quality.utmos_inputs import UtmosInputs
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet


def probes(output):
    return pytest.approx(landmarks_of(output.double()), rel=1e-4, abs=1e-4)


@pytest.fixture
def utmosv2():
    pytest.importorskip("transformers", reason="needs the extra 'metrics'")
    from lipsplit.models.quality.utmosv2 import UTMOSv2

    return UTMOSv2


@pytest.fixture
def tiny_utmos(utmosv2):
    wav2vec2 = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    stages = [Stage(PlainBlock, 1, 2, 1, 4), Stage(FusedBlock, 1, 2, 2, 4), Stage(DepthwiseBlock, 2, 2, 2, 8)]
    torch.manual_seed(0)
    return utmosv2(wav2vec2 | {"conv_dim": [8] * 7}, stages, image_features=8).eval()


def test_fbank_matches_kaldi():
    features = KaldiFbank()(noise(1, 4000) * 3000 / 32768)
    assert features.shape == (1, 23, 80)
    assert probes(features) == [13.6639, 22.2061, 24.5285, 37513.7]


def test_wespeaker_matches_upstream():
    model = WeSpeakerResNet().eval()
    assert fill_by_name(model) == "a3d1f96b9676"
    assert sum(parameter.numel() for parameter in model.parameters()) == 6_634_336
    embedding = model.embed_features(noise(1, 50, 80), torch.ones(1, 50, dtype=torch.bool))
    assert probes(embedding) == [-0.07740, 0.21358, -0.19877, 49.2761]


def test_a_voice_embedding_ignores_padding_and_gain_and_has_a_gradient(voice):
    fill_by_name(model := WeSpeakerResNet(width=4, blocks=(1, 2, 1, 1), embedding=16).eval())
    waves = [torch.from_numpy(voice(seed))[:length] for seed, length in enumerate((1680, 9001, 12_345, 16_000))]
    batch = pad_sequence(waves, batch_first=True, padding_value=0.5).requires_grad_()

    together = model(batch, torch.tensor([len(wave) for wave in waves]))

    torch.testing.assert_close(together, torch.cat([model(0.2 * wave[None]) for wave in waves]), atol=1e-5, rtol=0)
    together[:, 0].sum().backward()
    assert batch.grad.isfinite().all()
    assert batch.grad[0, :1680].any()
    assert not batch.grad[0, 1680:].any()


@pytest.mark.parametrize(
    ("size", "bands", "low", "high"), [(321, 120, 0, 8000), (4096, 512, 0, 8000), (800, 80, 55, 7600)]
)
def test_slaney_filters_are_librosas(size, bands, low, high):
    expected = pytest.importorskip("librosa").filters.mel(sr=16_000, n_fft=size, n_mels=bands, fmin=low, fmax=high)
    np.testing.assert_allclose(slaney_filters(size, bands, low, high), expected, atol=1e-7)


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


def test_utmos_repeats_for_an_item_in_any_batch_and_changes_with_the_seed(tiny_utmos, voice):
    from lipsplit.metrics.utmos import Utmos

    waves = [voice(0, 4), voice(1, 0.2)]
    together = Utmos(tiny_utmos, "cpu", seed=0)(waves)
    assert Utmos(tiny_utmos, "cpu", seed=0)(waves[::-1]) == pytest.approx(together[::-1], abs=1e-6)
    assert Utmos(tiny_utmos, "cpu", seed=1)(waves[:1]) != pytest.approx(together[:1], abs=1e-4)


def test_both_branches_of_utmos_pass_a_gradient_to_the_wave(tiny_utmos, voice):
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

    load_strictly(tiny_utmos, tmp_path / "old.pth")

    torch.testing.assert_close(dict(tiny_utmos.state_dict()), saved)


def test_utmos_fills_its_column_in_a_run(challenge, tiny_utmos, score, table, tmp_path, monkeypatch):
    torch.save(tiny_utmos.state_dict(), tmp_path / "fold0_s42_best_model.pth")
    monkeypatch.setattr("lipsplit.metrics.utmos.UTMOSv2", lambda: tiny_utmos)
    score("metrics=[utmos]", "data.scenes=[mix]", f"utmos_model={tmp_path}", "seed=3")

    items = table("items.csv")
    assert float(items[0]["utmos"]) == float(items[2]["utmos"]) != float(items[1]["utmos"])
    assert items[0]["utmos_model"].endswith("seed 3")
