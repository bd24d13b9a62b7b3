"""STOI and PESQ against the libraries that the challenge scores with."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lipsplit.losses.pesq import PesqLoss, opinion_score
from lipsplit.losses.stoi import StoiLoss
from lipsplit.losses.stream import Stream


def real_stoi(heard, wanted):
    pytest.importorskip("pystoi", reason="needs the extra 'metrics'")
    from lipsplit.metrics.stoi import stoi

    return stoi(heard.numpy(), wanted.numpy())


def real_pesq(heard, wanted):
    pytest.importorskip("pesq", reason="needs the extra 'score', and a C compiler")
    from lipsplit.metrics import pesq

    return pesq(heard.numpy(), wanted.numpy())


def degraded(wave, talker, strength):
    torch.manual_seed(0)
    talker = torch.from_numpy(np.resize(talker.numpy(), len(wave))) * wave.std() / talker.std()
    yield wave + strength * talker
    yield wave + 0.3 * strength * wave.std() * torch.randn_like(wave)
    yield wave + strength * wave.roll(900)
    yield wave.clamp(*(torch.tensor([-1, 1]) * wave.abs().max() * (0.6 - strength / 2)))
    yield wave * (torch.rand(len(wave)) > strength / 4)[torch.arange(len(wave)) // 320]


@pytest.mark.parametrize(
    ("loss", "as_metric", "metric", "least", "gap"),
    [(StoiLoss, lambda value: 1 - value, real_stoi, 0.999, 1e-5), (PesqLoss, opinion_score, real_pesq, 0.98, 0.01)],
)
def test_the_loss_follows_the_metric_on_degraded_speech(speech, loss, as_metric, metric, least, gap):
    streams = [
        Stream(heard, wave)
        for number, ((wave, _), strength) in enumerate(zip(speech, np.geomspace(0.02, 1, len(speech)), strict=True))
        for heard in degraded(wave, speech[number - 1][0], float(strength))
    ]
    real = np.array([metric(stream.estimate, stream.reference) for stream in streams])
    ours = as_metric(loss().each(streams)).numpy()
    assert np.corrcoef(ours, real)[0, 1] >= least
    assert np.median(np.abs(ours - real)) < gap


@pytest.mark.parametrize(("loss", "metric", "gain"), [(StoiLoss, real_stoi, 0.1), (PesqLoss, real_pesq, 0.4)])
def test_descending_on_the_loss_improves_the_real_metric(speech, descend, loss, metric, gain):
    wave = speech[0][0]
    mixed = next(degraded(wave, speech[1][0], 1))
    before = metric(mixed, wave)
    assert metric(descend(loss(), mixed, wave, steps=50), wave) > before + gain


@settings(max_examples=20)
@given(st.integers(4000, 20_000), st.sampled_from([0.01, -1.0, 30.0]))
def test_stoi_is_pystois_at_any_length_and_gain_and_is_left_out_where_pystoi_has_none(buzz, samples, gain):
    wanted = buzz(0, samples)
    stream, loss = Stream(gain * (wanted + buzz(3, samples)), wanted), StoiLoss()
    expected = real_stoi(stream.estimate, wanted)
    assert loss.applies(stream) == (expected != 1e-5)
    if loss.applies(stream):
        assert 1 - loss.each([stream]).item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("silence", [(0, 0), (30_000, 0), (0, 30_000)])
def test_pesq_agrees_when_the_speech_is_a_small_part_of_the_wave(buzz, silence):
    wanted = torch.nn.functional.pad(buzz(0), silence)
    heard = 0.05 * (wanted + 0.003 * torch.randn(len(wanted), generator=torch.Generator().manual_seed(0)))
    score = opinion_score(PesqLoss().each([Stream(heard, wanted)])).item()
    assert score == pytest.approx(real_pesq(heard, wanted), abs=0.02)


def test_pesq_has_a_gradient_where_every_frame_is_as_bad_as_the_standard_allows():
    tone = torch.sin(0.2 * torch.arange(16_000))
    heard = torch.randn(16_000, generator=torch.Generator().manual_seed(0), requires_grad=True)
    values = PesqLoss().each([Stream(heard, tone), Stream(heard.detach().flip(0), tone)])
    values[0].backward()
    assert values[0].item() == pytest.approx(values[1].item(), abs=1e-5)
    assert heard.grad.norm() * heard.norm() > 0.1
