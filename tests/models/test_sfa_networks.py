"""TF-GridNet and AV-CLIP's encoders. The expected values were made by the networks' authors' code."""

import pytest
import torch
from by_name import fill_by_name, landmarks_of, noise
from omegaconf import OmegaConf
from training_helpers import make_wavlm

from lipsplit.checkpoints.backbones import pretrained_avclip
from lipsplit.errors import ConfigError, ModelError
from lipsplit.files import CONFIGS
from lipsplit.models import eager_cpu
from lipsplit.models.matchers.lip_resnet import LipResNet
from lipsplit.models.registry import build_model
from lipsplit.models.separators.tfgridnet import TFGridNet


def model_settings(name):
    return OmegaConf.to_container(OmegaConf.load(CONFIGS / "model" / f"{name}.yaml"))


def trained_parameters(model):
    return sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)


def test_tfgridnet_matches_espnets():
    model = build_model(model_settings("tfgridnet"), "separator").eval()

    assert trained_parameters(model) == 11_027_794
    assert fill_by_name(model) == "0f0972796fca"
    expected = [-1.65065, 1.12203, -0.86600, 1484.82]
    assert landmarks_of(model(noise(1, 1024))) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def gridnet_step(**changes):
    """The output, the gradients, and how many values were kept for them."""
    torch.manual_seed(0)
    model, kept = TFGridNet(fft_size=32, hop=16, blocks=3, channels=4, hidden=8, heads=2, **changes), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
        voices = model(noise(2, 500))
    voices.square().mean().backward()
    return voices, [parameter.grad for parameter in model.parameters()], sum(kept)


@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (2, 2), (4, 1), (3, 2)])
def test_tfgridnet_in_pieces_equals_the_form_that_a_gpu_gets(monkeypatch, kernel, stride):
    monkeypatch.setattr(eager_cpu, "PIECE_VALUES", 1)
    monkeypatch.setattr(eager_cpu, "FEWEST_RECURRENT", 10)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    pieced = gridnet_step(kernel=kernel, stride=stride)
    monkeypatch.setattr(eager_cpu, "is_eager_cpu", lambda x: False)

    torch.testing.assert_close(pieced[:2], gridnet_step(kernel=kernel, stride=stride)[:2], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("threads", "pieces"), [(1, 8), (2, 1), (16, 1)])
def test_an_lstm_that_threads_share_is_not_cut_into_pieces(monkeypatch, threads, pieces):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)

    assert len(eager_cpu.in_pieces(torch.empty(1, 252, 258, 1), 192, recurrent=True)) == pieces


def test_recomputing_tfgridnet_keeps_little_and_changes_no_gradient():
    *expected, everything = gridnet_step()
    *found, kept = gridnet_step(recompute=True)

    torch.testing.assert_close(found, expected)
    assert kept < everything / 10


def test_the_lip_resnet_matches_its_authors():
    model = LipResNet().eval()

    assert sum(parameter.numel() for parameter in model.parameters()) == 11_185_088
    assert fill_by_name(model) == "e090f63e6004"
    output = model(noise(1, 1, 3, 112, 112), torch.ones(1, 3, dtype=torch.bool))
    assert landmarks_of(output) == pytest.approx([0.00367, 0.00128, 0.08033, 165.537], rel=1e-4, abs=2e-5)


@pytest.mark.parametrize("samples", [1, 255, 1001, 1153])
def test_tfgridnets_transform_is_undone_at_any_length(samples):
    model, wave = TFGridNet(blocks=0, channels=2, sources=1), noise(1, samples)
    model.conv = model.deconv = torch.nn.Identity()

    torch.testing.assert_close(model(wave)[:, 0], wave, atol=1e-4, rtol=0)


@pytest.mark.parametrize("gain", [0.0, 1e4])
def test_loud_and_silent_input_stay_finite_in_mixed_precision(gain):
    with torch.autocast("cpu", torch.bfloat16):
        output = TFGridNet(blocks=1, channels=4, hidden=4, heads=2)(gain * noise(1, 600))
    assert output.dtype == torch.float32 and output.isfinite().all()


def test_sfas_avclip_trains_19_4_million_parameters():
    settings = model_settings("avclip")
    del settings["audio"]["pretrained"], settings["video"]["pretrained"]
    settings["audio"] |= {"family": "wavlm", "features": 1024, "layers": 1, "shape": {"num_attention_heads": 16}}

    with torch.device("meta"):
        assert trained_parameters(build_model(settings, "matcher")) == 19_439_104 + 1


@pytest.fixture
def avclip_settings(tmp_path):
    """SFA's, but narrow, with both checkpoints in their makers' layouts."""
    make_wavlm(tmp_path)
    resnet = LipResNet(channels=2)
    fill_by_name(resnet)
    torch.save(resnet.state_dict(), tmp_path / "resnet18.pth")
    settings = model_settings("avclip")
    settings["audio"] |= {"pretrained": str(tmp_path), "width": 16, "window_frames": 30}
    transformer = {"layers": 1, "heads": 2, "feed_forward": 8, "dropout": 0.1}
    settings["video"] |= {"pretrained": str(tmp_path), "channels": 2, "transformer": transformer}
    return settings


def everything(*shape):
    return torch.ones(shape, dtype=torch.bool)


@pytest.mark.parametrize(("family", "norm"), [("wavlm", "layer"), ("wav2vec2", "group"), ("hubert", "layer")])
def test_the_audio_encoder_gives_the_checkpoints_last_layer_in_pairs(avclip_settings, tmp_path, family, norm):
    theirs, wave = make_wavlm(tmp_path, family=family, norm=norm), noise(1, 6400)
    ours = pretrained_avclip(avclip_settings)[1].audio

    normalised = (wave - wave.mean()) / wave.std(unbiased=False)
    columns = theirs(torch.nn.functional.pad(normalised, (0, 80))).last_hidden_state
    alone = ours.extract(wave, everything(1, 10))
    torch.testing.assert_close(alone, (columns[:, ::2] + columns[:, 1::2]) / 2, atol=1e-4, rtol=0)

    batch = torch.cat([torch.cat([1e-4 * wave, noise(1, 1280)], 1), noise(1, 7680)])
    padded = ours.extract(batch, torch.arange(12) < torch.tensor([[10], [12]]))
    torch.testing.assert_close(padded[:1, :10], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("frames", [1, 25, 100])
def test_there_is_one_unit_vector_for_each_video_frame(avclip_settings, frames):
    embedded = pretrained_avclip(avclip_settings)[1].embed_audio(noise(1, 640 * frames), everything(1, frames))
    torch.testing.assert_close(embedded.norm(dim=-1), torch.ones(1, frames))


def test_the_resnet_is_the_checkpoints_and_padding_changes_nothing(avclip_settings, tmp_path):
    model = pretrained_avclip(avclip_settings)[1].eval()
    pictures = torch.randint(256, (1, 9, 32, 32), dtype=torch.uint8)

    torch.testing.assert_close(
        model.video.backbone.state_dict(), torch.load(tmp_path / "resnet18.pth", weights_only=True)
    )
    padded = model.embed_video(pictures, torch.arange(9)[None] < 6)
    torch.testing.assert_close(padded[:, :6], model.embed_video(pictures[:, :6], everything(1, 6)))


def test_positions_are_offset_in_training_only(avclip_settings):
    avclip_settings["video"]["transformer"]["dropout"] = 0.0
    transformer = pretrained_avclip(avclip_settings)[1].video.transformer
    inputs = noise(1, 5, 16).expand(8, -1, -1), everything(8, 5)

    assert transformer.train()(*inputs).std(0).min() > 1e-3
    assert transformer.eval()(*inputs).std(0).max() < 1e-5


def test_the_temperature_is_learnt_and_capped(avclip_settings):
    model = pretrained_avclip(avclip_settings)[1]
    model.sharpness.backward()

    assert 1 / model.sharpness.item() == pytest.approx(0.07) and model.log_sharpness.grad > 0
    model.log_sharpness.data.fill_(9)
    assert model.sharpness == 100


@pytest.mark.parametrize(
    ("side", "file", "content", "cause"),
    [
        ("audio", "pytorch_model.bin", None, "has no pytorch_model.bin"),
        ("audio", "pytorch_model.bin", {"encoder.layer_norm.bias": torch.zeros(16)}, "do not fit"),
        ("audio", "config.json", b'{"model_type": "bert", "num_hidden_layers": 2}', "describes bert"),
        ("audio", "config.json", b"<html>", "does not describe"),
        ("video", "resnet18.pth", None, "has no resnet18.pth"),
        ("video", "resnet18.pth", {"model_state_dict": {"trunk.layer1.0.conv1.weight": torch.zeros(1)}}, "do not fit"),
        ("video", "resnet18.pth", {"weights": print}, "holds more than tensors"),
    ],
)
def test_a_missing_or_wrong_checkpoint_says_where_the_right_one_is(
    avclip_settings, tmp_path, side, file, content, cause
):
    (tmp_path / file).unlink()
    if isinstance(content, bytes):
        (tmp_path / file).write_bytes(content)
    elif content:
        torch.save(content, tmp_path / file)

    with pytest.raises(ModelError, match=f"{cause}.* https://huggingface.co/"):
        pretrained_avclip(avclip_settings)


@pytest.mark.parametrize("side", ["audio", "video"])
def test_a_frozen_backbone_is_never_left_random(avclip_settings, side):
    avclip_settings[side]["pretrained"] = None
    with pytest.raises(ConfigError, match=f"model.{side}.pretrained"):
        pretrained_avclip(avclip_settings)
