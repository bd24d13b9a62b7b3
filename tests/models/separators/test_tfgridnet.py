"""Recorded values: espnet 202511's TFGridNetV2, run as by_name.py describes."""

import pytest
import torch
from by_name import fill_by_name, model_settings, noise, summary, trained_parameters

from lipsplit.models import eager_cpu
from lipsplit.models.registry import build_model
from lipsplit.models.separators import tfgridnet
from lipsplit.models.separators.tfgridnet import TFGridNet


def test_tfgridnet_matches_espnets():
    model = build_model(model_settings("tfgridnet"), "separator").eval()

    assert trained_parameters(model) == 11_027_794
    assert fill_by_name(model) == "0f0972796fca"
    expected = [-1.65065, 1.12203, -0.86600, 1484.82]
    assert summary(model(noise(1, 1024))) == pytest.approx(expected, rel=1e-4, abs=1e-4)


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


@pytest.mark.parametrize(
    ("dtype", "training", "autocast"),
    [(torch.bfloat16, True, False), (torch.bfloat16, False, True), (torch.float16, True, True)],
)
def test_an_lstm_that_cudnn_would_train_in_unscaled_fp16_leaves_autocast(monkeypatch, dtype, training, autocast):
    monkeypatch.setattr(tfgridnet, "FP16_LSTM_DEVICES", {"cpu"})
    model, seen = TFGridNet(blocks=1, channels=4, hidden=4, heads=2).train(training), []

    def spy(steps):
        seen.append(torch.is_autocast_enabled("cpu"))
        return steps.new_zeros(*steps.shape[:2], 8), None

    model.blocks[0].intra_rnn.forward = model.blocks[0].inter_rnn.forward = spy
    with torch.autocast("cpu", dtype):
        model(noise(1, 600))
    assert set(seen) == {autocast}
