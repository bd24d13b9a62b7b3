"""The expected values were made by the code of TIGER's authors."""

import json

import pytest
import safetensors.torch
import soundfile
import torch
import torch.nn.functional as F
import yaml
from by_name import fill_by_name, landmarks_of, noise
from hypothesis import example, given
from hypothesis import strategies as st

from lipsplit.errors import ModelError
from lipsplit.files import CONFIGS
from lipsplit.models import eager_cpu
from lipsplit.models.registry import build_model, load_model
from lipsplit.models.separators import tiger_uconv
from lipsplit.models.separators.tiger import Tiger

TINY = {"channels": 8, "hidden": 12, "repeats": 2, "depth": 4}
THEIRS = {"out_channels": 8, "in_channels": 12, "num_blocks": 2, "upsampling_depth": 4, "win": 640, "stride": 160}


def configured(name):
    return build_model(yaml.safe_load((CONFIGS / "model" / f"{name}.yaml").read_text()), "separator")


def tiny(**changes):
    torch.manual_seed(0)
    return Tiger(**TINY | changes)


@pytest.fixture
def plain_forms(monkeypatch):
    """Switches to the forms that a GPU gets."""
    return lambda: [monkeypatch.setattr(module, "is_eager_cpu", lambda x: False) for module in (eager_cpu, tiger_uconv)]


@pytest.mark.parametrize(
    ("name", "count", "digest"), [("tiger", 821_932, "1650f55b60f9"), ("tiger_m", 2_557_228, "b063ee1b8804")]
)
def test_the_tensors_are_the_authors(name, count, digest):
    model = configured(name)
    assert sum(parameter.numel() for parameter in model.parameters()) == count
    assert fill_by_name(model) == digest


@torch.no_grad()
def test_the_output_is_the_authors_in_both_forms(plain_forms):
    fill_by_name(model := configured("tiger").eval())
    expected = pytest.approx([12.0959, -66.3287, 9.6015, 215086], rel=2e-4)
    assert landmarks_of(model(noise(1, 4000))) == expected
    plain_forms()
    assert landmarks_of(model(noise(1, 4000))) == expected


@torch.no_grad()
def test_a_trained_checkpoint_gives_what_the_authors_code_gives(shared):
    model, _ = load_model(shared / "weights/tiger_echoset", "separator")
    mixture, _ = soundfile.read(shared / "data/videos/same_sex/mixture.flac", dtype="float32")
    (voices,) = model(torch.from_numpy(mixture)[None])
    assert voices.abs().sum(1).tolist() == pytest.approx([498.961, 401.206], rel=1e-4)
    assert voices[:, 20_000].tolist() == pytest.approx([-0.038922, -0.002796], abs=1e-5)


@pytest.mark.parametrize("samples", [1, 320, 641, 3001])
@pytest.mark.parametrize("level", [0, 0.1, 1000])
@torch.no_grad()
def test_the_voices_add_up_to_any_mixture_also_in_half_precision(samples, level):
    mixture = level * noise(2, samples)
    with torch.autocast("cpu", torch.bfloat16):
        voices = tiny().eval()(mixture)
    torch.testing.assert_close(voices.sum(1), mixture, atol=1e-4 * level, rtol=0)


@torch.no_grad()
def test_neither_the_batch_nor_the_size_of_the_pieces_changes_an_item(monkeypatch):
    model, mixtures = tiny().eval(), noise(3, 2000)
    together = model(mixtures)
    monkeypatch.setattr(eager_cpu, "PIECE_VALUES", 2500)
    torch.testing.assert_close(model(mixtures[1:2]), together[1:2], atol=1e-4, rtol=0)


@given(st.integers(1, 700), st.integers(1, 700))
@example(2, 82)  # Exact arithmetic would read another position here.
def test_resizing_is_torchs_own(source, target):
    x = noise(1, 2, 1, source)
    for by_hand in (True, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tiger_uconv, "is_eager_cpu", lambda x, answer=by_hand: answer)
            assert torch.equal(tiger_uconv.resize_to(x, target)[0], F.interpolate(x[0], target))
            torch.testing.assert_close(tiger_uconv.average_to(x, target)[0], F.adaptive_avg_pool1d(x[0], target))


def gradients_and_kept_values(model):
    kept = []
    torch.manual_seed(1)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
        loss = model(noise(2, 2000))[:, 0].square().mean()
    loss.backward()
    return [parameter.grad for parameter in model.parameters() if parameter.requires_grad], sum(kept)


def test_recomputing_keeps_little_and_changes_no_gradient(plain_forms):
    expected, everything = gradients_and_kept_values(tiny(recompute=False))
    gradients, kept = gradients_and_kept_values(tiny())
    torch.testing.assert_close(gradients, expected)
    assert kept < everything / 10
    plain_forms()
    torch.testing.assert_close(gradients_and_kept_values(tiny())[0], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("repeats", "frozen"), [(2, 18), (1, 21)])
def test_every_trained_tensor_gets_a_gradient_as_ddp_needs(repeats, frozen):
    gradients, _ = gradients_and_kept_values(model := tiny(repeats=repeats))
    assert all(gradient is not None for gradient in gradients)
    assert len(gradients) == len(model.state_dict()) - frozen


def save_as_theirs(folder, prefix="", **changes):
    safetensors.torch.save_file(
        {prefix + key: x for key, x in tiny().state_dict().items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(json.dumps(THEIRS | {"sample_rate": 16_000, "att_stride": 1} | changes))
    return folder


@pytest.mark.parametrize("prefix", ["", "audio_model."])
@torch.no_grad()
def test_the_authors_config_is_recognised_and_gives_the_repeats(tmp_path, prefix):
    model, _ = load_model(save_as_theirs(tmp_path, prefix, num_blocks=3), "separator")
    assert torch.equal(model(noise(1, 900)), tiny(repeats=3).eval()(noise(1, 900)))


def test_the_authors_hub_repository_is_read(tmp_path, monkeypatch):
    served = save_as_theirs(tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: {"someone/tiger": served}[name])
    assert load_model("someone/tiger", "separator")[1].model["architecture"] == "tiger"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sample_rate": 44_100}, "44100 Hz"),
        ({"upsampling_depth": 5}, "do not fit"),
        ({"num_blocks": 0}, "repeats must be"),
        ({"att_n_head": 0}, "heads"),
        ({"win": 256}, "fft_size must be"),
    ],
)
def test_a_config_that_does_not_suit_is_refused(tmp_path, changes, cause):
    with pytest.raises(ModelError, match=cause):
        load_model(save_as_theirs(tmp_path, **changes), "separator")
