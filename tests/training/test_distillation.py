"""Whisper as AV-CLIP's audio encoder, and the light encoder that learns from it."""

import pytest
import torch
from training_helpers import assert_same_run, stop_at, voice, write

from lipsplit.checkpoints import load_model, write_checkpoint
from lipsplit.checkpoints.backbones import pretrained_avclip
from lipsplit.errors import ModelError

transformers = pytest.importorskip("transformers", reason="needs the extra 'train'")

VIDEO = {"architecture": "lip_motion", "channels": 8, "blocks": 1, "width": 8}


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    """A tiny random Whisper for 1 s, saved as its makers' are."""
    sizes = {"d_model": 16, "encoder_layers": 2, "decoder_layers": 1, "max_source_positions": 50}
    sizes |= {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("attention_heads", "ffn_dim")}
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(init_std=0.2, **sizes)).eval()
    model.save_pretrained(folder := tmp_path_factory.mktemp("whisper"))
    return folder, model.model.encoder


@pytest.fixture(scope="module")
def teacher(whisper):
    # As under `experiment=avclip_lrs3 model.audio.pretrained=...`, whose config names WavLM.
    audio = {"architecture": "wavlm", "pretrained": str(whisper[0]), "layers": 1, "width": 8, "window_frames": 25}
    description, model = pretrained_avclip({"architecture": "avclip", "audio": audio, "video": VIDEO})
    return description, model.eval()


def test_the_features_are_whispers_own_at_any_level_and_padding_changes_nothing(whisper, teacher):
    wave, encoder = torch.randn(1, 16_000, generator=torch.Generator().manual_seed(0)), teacher[1].audio
    levelled = (0.05 * wave / wave.square().mean().sqrt())[0].numpy()
    mel = transformers.WhisperFeatureExtractor(chunk_length=1)(levelled, sampling_rate=16_000, return_tensors="pt")
    expected = whisper[1](mel.input_features, output_hidden_states=True).hidden_states[1].unflatten(1, (-1, 2)).mean(2)

    features = encoder.extract(300 * wave, torch.ones(1, 25, dtype=torch.bool))
    # transformers reflects the sound at its ends, where we pad it with silence.
    torch.testing.assert_close(features[:, 2:-2], expected[:, 2:-2], atol=0.03, rtol=0)
    short = encoder.extract(wave[:, :9600], torch.ones(1, 15, dtype=torch.bool))
    torch.testing.assert_close(encoder.extract(wave, torch.arange(25)[None] < 15)[:, :15], short, atol=1e-3, rtol=0)


@pytest.mark.second_device
def test_the_student_learns_the_teachers_embeddings_keeps_its_video_encoder_and_resumes(train, teacher, tmp_path):
    description, model = teacher
    for number in range(5):
        write(tmp_path / f"speakers/{number}/speech.wav", voice(number))
    settings = ["experiment=avclip_distilled", "data.root=speakers", "data.segment_seconds=0.4", "data.batch_size=4"]
    settings += ["model.audio.width=8", "model.audio.channels=16", "model.audio.blocks=1", "trainer.max_steps=6"]
    settings += ["data.validation_passes=2", "save_every_minutes=0"]
    with pytest.raises(ModelError, match="experiment=avclip_teacher"):
        train(*settings)
    write_checkpoint(tmp_path / "runs/avclip_teacher", description, model.state_dict())

    task = train(*settings, "out=unbroken")
    with pytest.raises(InterruptedError):
        train(*settings, "out=broken", progress=stop_at(3))
    train(*settings, "out=broken")

    assert_same_run("unbroken", "broken")
    student = load_model("unbroken", "matcher").model
    torch.testing.assert_close(student.video.state_dict(), model.video.state_dict(), atol=0, rtol=0)
    assert task.summary["cosine"] > train(*settings, "optimizer.lr=0", "out=untrained").summary["cosine"]
