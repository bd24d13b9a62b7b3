"""The real funasr on folders of the real layout, with tiny random networks: the words mean nothing."""

import json

import pytest
import torch
import yaml

from lipsplit.errors import ModelError
from lipsplit.metrics.fun_asr import FunAsr

pytest.importorskip("funasr", reason="needs the extra 'funasr'")

FRONTEND = {"fs": 16000, "window": "hamming", "n_mels": 80, "frame_length": 25, "frame_shift": 10}
NANO = {
    "model": "FunASRNano",
    "model_conf": {},
    "audio_encoder": "SenseVoiceEncoderSmall",
    "audio_encoder_conf": {
        "output_size": 16,
        "attention_heads": 2,
        "linear_units": 16,
        "num_blocks": 1,
        "tp_blocks": 1,
    },
    "audio_adaptor": "Transformer",
    "audio_adaptor_conf": {"downsample_rate": 1, "use_low_frame_rate": True, "ffn_dim": 16, "n_layer": 1},
    "llm": "Qwen3-0.6b",
    "llm_conf": {"llm_dtype": "fp32"},
    "frontend": "WavFrontend",
    "frontend_conf": FRONTEND | {"dither": 0.0, "lfr_m": 7, "lfr_n": 6},
    "tokenizer": "HuggingfaceTokenizer",
    "tokenizer_conf": {},
    "max_length": 6,
}
# ModelScope's weights, which the organisers use, have this. The Hugging Face hub's lack it.
CTC_HEAD = {
    "ctc_decoder": "Transformer",
    "ctc_decoder_conf": {"downsample_rate": 1, "ffn_dim": 16, "llm_dim": 16, "n_layer": 1},
    "ctc_tokenizer": "CharTokenizer",
    "ctc_tokenizer_conf": {"token_list": ["<unk>", *"今天开会", "<blank>"]},
    "ctc_vocab_size": 6,
}
VAD = {
    "model": "FsmnVADStreaming",
    "model_conf": {},
    "encoder": "FSMN",
    "encoder_conf": {
        **dict.fromkeys(("input_affine_dim", "linear_dim", "proj_dim", "output_affine_dim"), 8),
        **{
            "input_dim": 400,
            "output_dim": 248,
            "fsmn_layers": 1,
            "lorder": 20,
            "rorder": 0,
            "lstride": 1,
            "rstride": 0,
        },
    },
    "frontend": "WavFrontendOnline",
    "frontend_conf": FRONTEND | {"dither": 0.0, "lfr_m": 5, "lfr_n": 1},
}


def save_model(folder, config, language_model=None):
    from funasr import AutoModel

    paths = {name: {"init_param_path": language_model} for name in ("llm_conf", "tokenizer_conf") if language_model}
    files = {"config": "config.yaml", "init_param": "model.pt", **paths}
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "configuration.json").write_text(json.dumps({"file_path_metas": files}))
    fresh = AutoModel(model=str(folder), device="cpu", disable_update=True, ncpu=torch.get_num_threads())
    torch.save({"state_dict": fresh.model.state_dict()}, folder / "model.pt")


@pytest.fixture
def recogniser(tmp_path):
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast, Qwen3Config

    torch.manual_seed(0)
    nano, vad = tmp_path / "nano", tmp_path / "vad"
    words = {character: index for index, character in enumerate("今天开会我们明后")}
    PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE(words, []))).save_pretrained(nano / "Qwen3-0.6B")
    sizes = {"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    Qwen3Config(vocab_size=len(words), tie_word_embeddings=True, **sizes, **heads).save_pretrained(nano / "Qwen3-0.6B")
    save_model(nano, NANO | CTC_HEAD, "Qwen3-0.6B")
    save_model(vad, VAD)
    return "metrics=[cer]", "data.tracks=[1]", f"recogniser.model={nano}", f"recogniser.vad_model={vad}"


def test_funasr_gives_the_same_words_with_a_ctc_head_or_without(challenge, recogniser, score, table, tmp_path):
    score(*recogniser)
    rows, tensors = table("items.csv"), torch.load(tmp_path / "nano/model.pt")["state_dict"]
    headless = {name: tensor for name, tensor in tensors.items() if not name.startswith("ctc")}
    torch.save(headless, tmp_path / "nano/model.pt")
    score(*recogniser)

    assert len(headless) < len(tensors)
    assert [row["hyp_text"] for row in table("items.csv")] == [row["hyp_text"] for row in rows]
    assert [row["problems"] for row in rows] == [""] * 8
    assert all(row["hyp_text"] and float(row["cer"]) > 0 and "funasr" in row["cer_model"] for row in rows)
    assert {row["metrics_ranked"] for row in table("leaderboard.csv")} == {"1"}


@pytest.mark.usefixtures("recogniser")
def test_a_batch_is_decoded_at_once_to_the_same_words(voice, tmp_path):
    waves = [voice(0, 1), voice(2, 2.5), voice(3)]
    model, sizes = FunAsr(tmp_path / "nano/model.pt", tmp_path / "vad/model.pt", "cpu", "中文", batched=False), []
    alone = model(waves)
    model.batched = True
    model.model.model.llm.register_forward_hook(lambda _, inputs, output: sizes.append(len(output.logits)))

    assert model(waves) == alone
    assert all(alone)
    assert set(sizes) == {3}


def test_a_tensor_that_funasr_would_leave_random_is_refused(challenge, recogniser, score, tmp_path):
    saved = torch.load(tmp_path / "nano/model.pt")
    del saved["state_dict"]["audio_adaptor.linear1.weight"]
    torch.save(saved, tmp_path / "nano/model.pt")

    with pytest.raises(ModelError, match=r"model.pt: has no tensor that fits audio_adaptor.linear1.weight"):
        score(*recogniser)
