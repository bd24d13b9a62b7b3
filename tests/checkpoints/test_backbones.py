"""SFA's AV-CLIP on its two pretrained backbones."""

import pytest
import torch
from by_name import fill_by_name, model_settings, noise, trained_parameters
from training_helpers import make_wavlm

from lipsplit.checkpoints.backbones import pretrained_avclip
from lipsplit.errors import ConfigError, ModelError
from lipsplit.models.matchers.lip_resnet import LipResNet
from lipsplit.models.registry import build_model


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
