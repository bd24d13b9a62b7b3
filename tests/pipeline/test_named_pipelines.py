"""`accurate`, `fast` and `default`, against a hub on loopback."""

import json
import shutil

import pytest
from by_name import noise
from huggingface_hub import constants
from hydra import compose, initialize_config_dir
from local_hub import local_hub
from omegaconf import OmegaConf

import lipsplit
from lipsplit.checkpoints import RELEASES
from lipsplit.errors import ConfigError, ModelError
from lipsplit.files import CONFIGS
from lipsplit.pipeline.settings import read_settings

TIGER = RELEASES["tiger"]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.delenv("LIPSPLIT_DEFAULT")
    with local_hub(monkeypatch, tmp_path / "cache") as hub:
        yield hub


def used(pipeline):
    return pipeline.models["pipeline"], pipeline.models["separator"]["source"]


def test_default_downloads_the_pinned_revision_once_and_then_needs_no_network(hub, monkeypatch):
    reports = []
    first = lipsplit.load(progress=lambda *report: reports.append(report))
    assert used(first) == ("default", TIGER.home) and not first.warnings
    assert f"/{TIGER.home}/resolve/{TIGER.revision}/model.safetensors" in hub.requests
    assert (f"Downloading {TIGER.home}", *[len(hub.files["model.safetensors"])] * 2) in reports

    hub.requests.clear()
    assert lipsplit.load("accurate").fingerprint == first.fingerprint != lipsplit.load("fast").fingerprint
    assert not hub.requests
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert lipsplit.load().fingerprint == first.fingerprint


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "the connection failed"),
        ("wrong", "SHA-256 differs"),
        (403, "no such model, or needs a login"),
        (503, "error 503"),
        ("silent", "no answer|the connection failed"),
        ("stalled", "no answer|the connection failed"),
    ],
)
def test_a_failed_download_keeps_nothing_and_makes_default_fast_and_accurate_fail(
    hub, monkeypatch, tmp_path, fault, cause
):
    hub.fault = fault
    with monkeypatch.context() as impatient:
        if fault in ("silent", "stalled"):
            impatient.setattr("lipsplit.pipeline.fallback.FALLBACK_SECONDS", 0.2)
            impatient.setattr("lipsplit.pipeline.fallback.PATIENCE_SECONDS", 0.2)
        pipeline = lipsplit.load()
        with pytest.raises(ModelError, match=f"({cause}).*pipeline `fast`"):
            lipsplit.load("accurate")
    assert used(pipeline) == ("fast", "lipsplit:small_gridnet")
    assert pipeline.fingerprint == lipsplit.load("fast").fingerprint
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    hub.fault = None
    assert used(lipsplit.load("accurate")) == ("accurate", TIGER.home)


def test_offline_the_command_says_so_in_one_line_and_in_its_result(hub, monkeypatch, command, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    pytest.importorskip("soundfile").write("talk.wav", 0.1 * noise(8000).numpy(), 16_000)
    code, said = command("separate", "talk.wav", "--out", "out", "--no-page")
    assert code == 0 and said.count("using the pipeline `fast`") == 1 and "HF_HUB_OFFLINE is set" in said
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["models"]["pipeline"] == "fast"
    assert "using the pipeline `fast`" in result["warnings"][0]
    assert command("separate", "talk.wav", "--pipeline", "accurate")[0] == 1
    assert not hub.requests


def test_the_environment_can_settle_what_default_means(hub, monkeypatch):
    monkeypatch.setenv("LIPSPLIT_DEFAULT", "fast")
    pipeline = lipsplit.load()
    assert used(pipeline)[0] == "fast" and not pipeline.warnings and not hub.requests
    hub.fault = 503
    for value, cause in (("accurate", "cannot be had"), ("quick", "must be fast or accurate")):
        monkeypatch.setenv("LIPSPLIT_DEFAULT", value)
        with pytest.raises(lipsplit.LipsplitError, match=cause):
            lipsplit.load()


def test_a_damaged_file_in_the_cache_is_downloaded_again(hub):
    expected = lipsplit.load("accurate").fingerprint
    (RELEASES["tiger"].download() / "model.safetensors").write_bytes(b"damaged")
    assert lipsplit.load("accurate").fingerprint == expected


def test_a_cache_that_cannot_be_written_makes_default_fast(hub, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert used(lipsplit.load())[0] == "fast"


def test_a_separator_that_the_user_names_is_never_replaced(hub):
    hub.fault = 403
    with pytest.raises(ModelError, match="cannot be had"):
        lipsplit.load(separator=TIGER.home)
    with pytest.raises(ModelError, match="no such file"):
        lipsplit.load(read_settings("default").model_dump() | {"separator": "runs/absent"})


def test_the_published_files_pass_their_check(shared, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(shutil.copytree(shared / "weights/hub_cache", tmp_path / "hub")))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert lipsplit.load("accurate").models["separator"]["sha256"] == TIGER.digests["model.safetensors"]


@pytest.mark.parametrize("name", ["default", "accurate"])
def test_a_job_composes_the_same_pipeline(name):
    with initialize_config_dir(str(CONFIGS / "pipeline")):
        assert read_settings(OmegaConf.to_container(compose(name))) == read_settings(name)


def test_a_file_may_start_from_a_shipped_pipeline(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("defaults: [fast]\nvotes: {lips: {weight: 2}}")
    votes = read_settings(file).votes
    assert (votes["lips"].weight, votes["lips"].weights) == (2, read_settings("fast").votes["lips"].weights)
    file.write_text(f"defaults: ['{file}']")
    with pytest.raises(ConfigError, match="defaults must be a list of the pipelines"):
        read_settings(file)
