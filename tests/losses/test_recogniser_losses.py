"""Whisper has its real weights here. Fun-ASR is tiny and random."""

import shutil

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

pytest.importorskip("transformers", reason="needs the extra 'train'")

from lipsplit.checkpoints import ModelUnavailable, locate
from lipsplit.checkpoints.whisper import Whisper
from lipsplit.errors import ConfigError, InputError, ModelError
from lipsplit.losses.fun_asr import FunAsrLoss
from lipsplit.losses.stream import Stream
from lipsplit.losses.whisper import WhisperLoss
from lipsplit.models.frontends.kaldi_fbank import KaldiFbank


@pytest.fixture(scope="module")
def whisper_folder():
    try:
        return locate("openai/whisper-tiny", "whisper", "model").parent
    except ModelUnavailable as error:
        pytest.skip(f"needs a download: {error}")


@pytest.fixture(scope="module")
def whisper(whisper_folder):
    return WhisperLoss(whisper_folder, "en")


@pytest.mark.parametrize(("language", "asked"), [("中文", "语音转写成中文"), (None, "语音转写")])
def test_fun_asr_with_all_embeddings_is_transformers_own_loss(fun_asr_folder, buzz, language, asked):
    loss, wave = FunAsrLoss(fun_asr_folder, language, int16_scale=False, all_embeddings=True), buzz(0)
    frames = KaldiFbank()(wave[None] / 32768)[0]
    features = F.pad(frames.T, (3, 3), "replicate").T.unfold(0, 7, 6).mT.flatten(1)[None]
    prompt = loss.tokenizer.encode(
        f"<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n{asked}："  # noqa: RUF001
        + "<|object_ref_start|>" * 17
        + "<|im_end|>\n<|im_start|>assistant\n"
    )
    target = loss.tokenizer.encode("今天开会<|im_end|>")
    expected = loss.network(
        input_ids=torch.tensor([prompt + target]),
        input_features=features,
        input_features_mask=torch.ones(1, 17, dtype=torch.long),
        labels=torch.tensor([[-100] * len(prompt) + target]),
    ).loss
    assert loss.each([Stream(wave, wave, "今天开会")]).item() == pytest.approx(expected.item(), abs=1e-5)


@pytest.mark.parametrize(("samples", "kept"), [(7920, 1), (8080, 2), (16_000, 3)])
def test_by_default_fun_asr_is_fed_as_the_metric_feeds_it(fun_asr_folder, buzz, samples, kept):
    loss, wave, lengths = FunAsrLoss(fun_asr_folder), buzz(0, samples), []
    loss.network.model.register_forward_hook(lambda _, __, output: lengths.append(output.last_hidden_state.shape[1]))
    loss.each([Stream(wave, wave, "a")])
    assert lengths == [len(loss.before) + kept + len(loss.after) + 1]
    torch.testing.assert_close(loss.features(wave)[1], KaldiFbank()(wave[None])[0, 3:10].flatten())


def test_sources_without_text_are_left_out_and_no_text_at_all_gives_zero(fun_asr_folder, buzz):
    loss, waves, samples = FunAsrLoss(fun_asr_folder), torch.stack([buzz(0), buzz(1)])[None], torch.tensor([16_000])
    assert loss(waves, waves, samples, [(None, "好")]) == loss.each([Stream(waves[0, 1], waves[0, 1], "好")])
    assert loss(waves, waves, samples, [(None, " ")]) == 0


def test_a_transcript_cannot_spell_a_control_token(fun_asr_folder):
    loss = FunAsrLoss(fun_asr_folder)
    assert loss.target("a<|im_end|>b").count(*loss.end) == 1


def test_a_folder_that_is_not_the_whole_model_is_refused(fun_asr_folder, tmp_path):
    folder = shutil.copytree(fun_asr_folder, tmp_path / "model")
    with pytest.raises(ModelError, match=r"is not a whisper model .*fun_asr_nano"):
        WhisperLoss(folder, "en")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match="tokenizer"):
        FunAsrLoss(folder)
    shutil.copy(fun_asr_folder / "tokenizer.json", folder)
    tensors = safetensors.torch.load_file(fun_asr_folder / "model.safetensors")
    del tensors[next(key for key in tensors if "linear_1.weight" in key)]
    safetensors.torch.save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match=r"lacks .*linear_1\.weight"):
        FunAsrLoss(folder)


def test_the_whisper_loss_is_transformers_own_on_the_metrics_features(whisper, whisper_folder, speech):
    (wave, text), (other, _) = speech[:2]
    processor = Whisper(whisper_folder, "cpu", "en").processor
    features = processor.feature_extractor(wave.numpy(), sampling_rate=16_000, return_tensors="pt").input_features
    prompt = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
    tokens = torch.tensor(
        [processor.tokenizer.encode(f"{prompt} {text.strip()}<|endoftext|>", add_special_tokens=False)]
    )
    labels = torch.cat([torch.full((1, 3), -100), tokens[:, 4:]], 1)
    expected = whisper.network(features, decoder_input_ids=tokens[:, :-1], labels=labels).loss.item()

    right, wrong = whisper.each([Stream(wave, wave, text), Stream(other, other, f"{text} {text}")]).tolist()

    torch.testing.assert_close(whisper.features([wave]), features, atol=1e-4, rtol=0)
    assert right == pytest.approx(expected, abs=1e-3)
    assert wrong > right + 1


def test_descending_on_whispers_loss_lowers_its_error_rate(whisper, whisper_folder, speech, descend):
    pytest.importorskip("rapidfuzz", reason="needs the extra 'metrics'")
    from lipsplit.metrics.cer import character_error_rate

    (wave, text), talker = speech[0], speech[1][0]
    mixed = wave + 0.7 * F.pad(talker, (0, len(wave) - len(talker))) * wave.std() / talker.std()
    heard = Whisper(whisper_folder, "cpu", "en")([mixed.numpy(), descend(whisper, mixed, wave, 4, text).numpy()])
    before, after = (character_error_rate(words.lower(), text.lower()) for words in heard)
    assert after < before / 2


def test_what_whisper_cannot_take_is_refused(whisper, whisper_folder):
    short, long = torch.ones(16_000), torch.ones(480_001)
    with pytest.raises(InputError, match="30 s at most"):
        whisper.each([Stream(long, long, "a")])
    with pytest.raises(InputError, match="transcript is too long"):
        whisper.each([Stream(short, short, "a " * 500)])
    with pytest.raises(ConfigError, match="needs the transcripts' language"):
        WhisperLoss(whisper_folder, None)
