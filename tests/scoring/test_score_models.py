"""The neural metrics inside a run. Only Whisper has real weights here."""

import json
import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from by_name import fill_by_name

from lipsplit.errors import ModelError
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet


@pytest.fixture
def wespeaker(tmp_path):
    fill_by_name(model := WeSpeakerResNet().eval())
    torch.save(model.state_dict() | {"projection.weight": torch.zeros(7, 256)}, tmp_path / "model_5.pt")
    return model


@pytest.fixture
def whisper():
    pytest.importorskip("transformers")
    from lipsplit.checkpoints import ModelUnavailable, locate

    try:
        return locate("openai/whisper-tiny", "whisper", "model").parent
    except ModelUnavailable as error:
        pytest.skip(f"needs a download: {error}")


@pytest.mark.second_device
def test_similarity_is_to_the_mean_of_all_remix_sources_of_the_speaker(challenge, wespeaker, score, table, write, out):
    @torch.inference_mode()
    def embed(path):
        return wespeaker(torch.from_numpy(soundfile.read(path, dtype="float32")[0])[None])[0]

    clip = "track1/dev/mix/000000"
    write(out / clip / "s2.wav", np.full(1000, 0.1))
    entries = [{"mix_id": "000000", "s1_speaker": "A_L", "s2_speaker": "Z_R"}]
    (challenge / "track2/dev/mix_manifest.json").write_text(json.dumps(entries))
    score("metrics=[spk_sim]", "data.scenes=[mix]", f"speaker_model={challenge.parent}")

    pooled = torch.stack([embed(path) for path in challenge.glob("*/dev/remix/*/s1.wav")]).mean(0)
    expected = torch.cosine_similarity(embed(out / clip / "s1.wav"), pooled, dim=0).item()
    scored, short, _, stranger = table("items.csv")
    assert float(scored["spk_sim"]) == pytest.approx(expected, abs=1e-6)
    assert "SHA-256" in scored["spk_sim_model"]
    assert "needs 1680 samples" in short["problems"]
    assert stranger["problems"] == "spk_sim: no clean speech of Z_R"


def test_utmos_fills_its_column_in_a_run(challenge, score, table, tmp_path, monkeypatch):
    pytest.importorskip("timm")
    from lipsplit.models.quality.utmosv2 import UTMOSv2

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    tiny = UTMOSv2(wav2vec2=sizes | {"conv_dim": [8] * 7}, channel_multiplier=0.1, depth_multiplier=0.1)
    monkeypatch.setattr("lipsplit.scoring.metric_table.load_model", lambda *_: SimpleNamespace(model=tiny))
    (tmp_path / "fold0_s42_best_model.pth").touch()
    score("metrics=[utmos]", "data.scenes=[mix]", f"utmos_model={tmp_path}", "seed=3")

    items = table("items.csv")
    assert float(items[0]["utmos"]) == float(items[2]["utmos"]) != float(items[1]["utmos"])
    assert items[0]["utmos_model"].endswith("seed 3")


def test_other_weights_at_the_same_path_are_not_served_from_the_cache(challenge, wespeaker, score, table, tmp_path):
    settings = "metrics=[spk_sim]", "data.scenes=[mix]", f"speaker_model={tmp_path}"
    score(*settings)
    before = table("items.csv")[0]
    torch.save(wespeaker.state_dict() | {"seg_1.bias": torch.zeros(256)}, tmp_path / "model_5.pt")
    score(*settings)
    after = table("items.csv")[0]
    assert after["spk_sim"] != before["spk_sim"]
    assert after["spk_sim_model"] != before["spk_sim_model"]


def test_weights_that_lack_a_tensor_or_hold_code_are_refused(challenge, score, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    weights = tmp_path / "model_5.pt"
    torch.save({"conv1.weight": torch.zeros(32, 1, 3, 3)}, weights)
    with pytest.raises(ModelError, match=r"model_5\.pt: the tensors do not fit"):
        score("metrics=[spk_sim]", f"speaker_model={weights}")
    weights.write_bytes(pickle.dumps(MakesFolder(), protocol=2))
    with pytest.raises(ModelError, match="holds more than tensors"):
        score("metrics=[spk_sim]", f"speaker_model={weights}")
    assert not (tmp_path / "ran").exists()


def test_whisper_hears_real_speech_and_is_named_beside_its_scores(shared, whisper, score, table, write, root, out):
    spoken = [sorted(folder.glob("*.flac"))[0] for folder in sorted((shared / "data/speech/dev").glob("*/"))[:2]]
    texts = [path.with_suffix(".txt").read_text().strip() for path in spoken]
    root.mkdir()
    rows = [f'{name},{spoken[0]},"{texts[0]}","{texts[1]}"' for name in ("right", "swapped")]
    (root / "manifest.csv").write_text("\n".join(["id,mixture,s1_text,s2_text", *rows]))
    for index, path in enumerate(spoken):
        write(out / f"right/s{1 + index}.wav", soundfile.read(path)[0])
        write(out / f"swapped/s{2 - index}.wav", soundfile.read(path)[0])

    model = "recogniser=whisper", "recogniser.model=openai/whisper-tiny", "recogniser.language=en"
    score("data=manifest", "metrics=[cer]", "cer_ignore_case=true", *model)

    rates = [float(row["cer"]) for row in table("items.csv")]
    assert max(rates[:2]) < 0.15
    assert min(rates[2:]) > 0.5
    named = table("summary.csv")[0]["cer_model"]
    assert named.startswith("openai/whisper-tiny")
    assert named.endswith("case ignored")


def test_whisper_hears_past_thirty_seconds(shared, whisper):
    from lipsplit.checkpoints.whisper import Whisper
    from lipsplit.metrics.cer import character_error_rate

    waves, texts = [], []
    for path in sorted((shared / "data/speech/dev").glob("*/*.flac")):
        if sum(map(len, waves)) < 42 * 16_000:
            waves.append(soundfile.read(path, dtype="float32")[0])
            texts.append(path.with_suffix(".txt").read_text())

    long, short = Whisper(whisper, "cpu", "en")([np.concatenate(waves), waves[0]])

    assert character_error_rate(long.lower(), "".join(texts).lower()) < 0.15
    assert character_error_rate(short.lower(), texts[0].lower()) < 0.15


def test_cer_is_a_mean_of_items_and_whispers_is_never_ranked(challenge, score, table, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setattr("lipsplit.checkpoints.whisper.Whisper", lambda *_: lambda waves: ["=今天开会"] * len(waves))
    (tmp_path / "model.safetensors").touch()
    clip = challenge / "track1/dev/remix/000000_000010"
    (clip / "s1.txt").write_text("今天", encoding="utf-8-sig")
    (clip / "s2.txt").unlink()
    (challenge / "track1/dev/mix/000000/s1.txt").write_text("今天开会", encoding="gbk")

    score("metrics=[si_sdr,cer]", "data.tracks=[1]", "recogniser=whisper", f"recogniser.model={tmp_path}")

    items = table("items.csv")
    assert [row["cer"] for row in items] == ["", "0.25", "1.5", "5.0", *["0.25"] * 4]
    assert "s1.txt: is not UTF-8" in items[0]["problems"]
    assert "transcript is missing" in items[3]["problems"]
    assert items[1]["hyp_text"] == "'=今天开会"
    assert float(table("summary.csv")[0]["cer"]) == round((5 * 0.25 + 1.5 + 5) / 7, 4)
    assert {(row["metrics_ranked"], row["cer"]) for row in table("leaderboard.csv")} == {("1", "")}
