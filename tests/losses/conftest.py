import pytest
import soundfile
import torch

from lipsplit.checkpoints import write_checkpoint
from lipsplit.losses.stream import Stream
from lipsplit.models.quality.utmos_inputs import UtmosInputs
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet


@pytest.fixture(scope="session")
def buzz():
    """Syllables at a pitch of the seed's own, which PESQ takes for speech."""

    def make(seed, samples=16_000):
        random, time = torch.Generator().manual_seed(seed), torch.arange(samples) / 16_000
        phase = 2 * torch.pi * (100 + 23 * seed) * (time + 0.01 * torch.sin(5 * time))
        tone = sum(torch.sin(n * phase) / n for n in range(1, 20)) + 0.05 * torch.randn(samples, generator=random)
        return 0.1 * tone * torch.sin(6 * time + seed) ** 2

    return make


@pytest.fixture(scope="session")
def speech(shared):
    """The shortest utterance of each speaker, with its text."""
    speakers = sorted((shared / "data/speech/dev").glob("*/"))
    paths = [min(folder.glob("*.flac"), key=lambda path: soundfile.info(path).frames) for folder in speakers]
    waves = [torch.from_numpy(soundfile.read(path, dtype="float32")[0]) for path in paths]
    return [(wave, path.with_suffix(".txt").read_text().capitalize()) for wave, path in zip(waves, paths, strict=True)]


@pytest.fixture(scope="session")
def descend():
    def descend(loss, degraded, reference, steps, text=None):
        estimate = degraded.clone().requires_grad_()
        optimizer = torch.optim.Adam([estimate], lr=0.02 * reference.std().item())
        for _ in range(steps):
            optimizer.zero_grad()
            loss.each([Stream(estimate, reference, text)]).backward()
            optimizer.step()
        return estimate.detach()

    return descend


@pytest.fixture(scope="session")
def wespeaker_folder(tmp_path_factory):
    torch.manual_seed(0)
    folder, model = tmp_path_factory.mktemp("wespeaker"), WeSpeakerResNet()
    model(torch.randn(2, 2000))  # Gives the norms statistics of their own.
    torch.save(model.state_dict() | {"projection.weight": torch.zeros(7, 256)}, folder / "model_5.pt")
    return folder


@pytest.fixture
def utmos_folder(tmp_path, monkeypatch):
    """Random weights of a tiny UTMOSv2 with coarse images."""
    pytest.importorskip("transformers", reason="needs the extra 'train'")
    from lipsplit.models.quality.utmosv2 import UTMOSv2

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    tiny = {"wav2vec2": sizes | {"conv_dim": [8] * 7}, "channel_multiplier": 0.1, "depth_multiplier": 0.1}
    torch.manual_seed(0)
    write_checkpoint(tmp_path / "utmos", {"architecture": "utmosv2", **tiny}, UTMOSv2(**tiny).state_dict())
    monkeypatch.setattr("lipsplit.models.quality.utmos_inputs.HOP", 1024)
    monkeypatch.setattr("lipsplit.losses.utmos.UtmosInputs", lambda: UtmosInputs(image_size=32))
    return tmp_path / "utmos"


@pytest.fixture(scope="session")
def fun_asr_folder(tmp_path_factory):
    """A tiny random Fun-ASR as transformers saves it, with a token for every byte."""
    transformers = pytest.importorskip("transformers", reason="needs the extra 'train'")
    from tokenizers.pre_tokenizers import ByteLevel

    folder = tmp_path_factory.mktemp("fun_asr")
    words = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(vocab=words, merges=[])
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "<|object_ref_start|>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.FunAsrNanoConfig(
        audio_config=sizes | {"num_hidden_layers": 3, "num_timestamp_prediction_layers": 1},
        adaptor_config=sizes | {"projector_hidden_size": 64},
        text_config=sizes | {"vocab_size": len(tokenizer), "num_key_value_heads": 1, "head_dim": 16},
        audio_token_id=tokenizer.convert_tokens_to_ids("<|object_ref_start|>"),
    )
    torch.manual_seed(0)
    model = transformers.FunAsrNanoForConditionalGeneration(config)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)  # Or the sound would hardly sway the words.
    model.bfloat16().save_pretrained(folder)
    return folder
