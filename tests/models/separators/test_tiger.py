"""Recorded values: NoahKaiser/TIGER @6b888af, run as by_name.py describes."""

import pytest
import soundfile
import torch
import torch.nn.functional as F
from by_name import fill_by_name, model_settings, noise, summary
from hypothesis import example, given
from hypothesis import strategies as st

from lipsplit.checkpoints import load_model
from lipsplit.models import eager_cpu
from lipsplit.models.registry import build_model
from lipsplit.models.separators import tiger
from lipsplit.models.separators.tiger import Tiger

TINY = {"channels": 8, "hidden": 12, "repeats": 2, "depth": 4}


def configured(name):
    return build_model(model_settings(name), "separator")


def tiny(**changes):
    torch.manual_seed(0)
    return Tiger(**TINY | changes)


@pytest.fixture
def plain_forms(monkeypatch):
    """Switches to the forms that a GPU gets."""

    def switch():
        for module in (eager_cpu, tiger):
            monkeypatch.setattr(module, "is_eager_cpu", lambda x: False)

    return switch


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
    assert summary(model(noise(1, 4000))) == expected
    plain_forms()
    assert summary(model(noise(1, 4000))) == expected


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
            patch.setattr(tiger, "is_eager_cpu", lambda x, answer=by_hand: answer)
            assert torch.equal(tiger.resize_to(x, target)[0], F.interpolate(x[0], target))
            torch.testing.assert_close(tiger.average_to(x, target)[0], F.adaptive_avg_pool1d(x[0], target))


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


def test_compiled_paths_are_checkpointed_inside_their_graphs():
    """Outside them, the second run may be given another graph than the first, which Inductor does not survive."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    model = tiny(repeats=1, depth=3)
    model.separator.freq_path.compile(backend=backend, fullgraph=True)
    gradients, _ = gradients_and_kept_values(model)
    (graph,) = graphs
    assert "tag_activation_checkpoint" in graph.code
    assert all(gradient.isfinite().all() for gradient in gradients)
