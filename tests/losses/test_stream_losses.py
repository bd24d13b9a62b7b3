"""What holds for every one of DAVE's further losses. The networks have random weights."""

import numpy as np
import pytest
import torch

from lipsplit.checkpoints import load_model
from lipsplit.losses.pesq import PesqLoss
from lipsplit.losses.speaker import SpeakerLoss
from lipsplit.losses.stoi import StoiLoss
from lipsplit.losses.stream import Stream

TEXTS = [("今天开会", "好"), ("明天", "后天见")]


@pytest.fixture(params=["stoi", "pesq", "speaker", "fun_asr"])
def loss(request):
    if request.param == "speaker":
        return SpeakerLoss(request.getfixturevalue("wespeaker_folder"))
    if request.param == "fun_asr":
        folder = request.getfixturevalue("fun_asr_folder")
        from lipsplit.losses.fun_asr import FunAsrLoss

        return FunAsrLoss(folder)
    return {"stoi": StoiLoss, "pesq": PesqLoss}[request.param]()


@pytest.fixture
def batch(buzz):
    references = torch.stack([buzz(seed, 12_000) for seed in range(4)]).view(2, 2, -1)
    return (references + 0.3 * references.flip(1)).requires_grad_(), references, torch.tensor([12_000, 9001])


def test_padding_and_silent_references_have_no_say_and_the_rest_get_a_gradient(loss, batch):
    estimates, references, samples = batch
    references[0, 1] = 0
    together = loss.train()(estimates, references, samples, TEXTS)
    together.backward()

    with torch.no_grad():
        alone = [
            loss.each([Stream(estimates[i, j, : samples[i]], references[i, j, : samples[i]], TEXTS[i][j])])
            for i, j in ((0, 0), (1, 0), (1, 1))
        ]
    assert together.item() == pytest.approx(torch.cat(alone).mean().item(), rel=1e-4, abs=1e-6)
    assert estimates.grad.isfinite().all()
    assert estimates.grad.any(-1).tolist() == [[True, False], [True, True]]
    assert not estimates.grad[1, :, 9001:].any()
    assert not any(module.training for module in loss.modules())
    assert not any(parameter.requires_grad for parameter in loss.parameters())


def test_silent_perfect_faint_and_loud_estimates_stay_finite_under_autocast(loss, batch):
    references = batch[1][..., :8000]
    estimates = (references * torch.tensor([0, 1, 1e-9, 1e3]).view(2, 2, 1)).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(estimates, references, torch.tensor([8000, 8000]), TEXTS)
    value.backward()
    assert value.isfinite() and estimates.grad.isfinite().all()


def test_with_nothing_to_judge_the_loss_is_zero(loss, batch):
    assert loss(*batch[:2], torch.tensor([1, 3999]), TEXTS) == 0


def test_the_speaker_loss_is_the_metrics_cosine_distance(wespeaker_folder, buzz):
    from lipsplit.metrics.speaker import SpeakerEmbedder

    heard, wanted = buzz(0, 8000), buzz(5, 8000)
    embeddings = SpeakerEmbedder(load_model(wespeaker_folder, "speaker embedding").model, "cpu")(
        [heard.numpy(), wanted.numpy()]
    )
    values = SpeakerLoss(wespeaker_folder).each([Stream(heard, wanted), Stream(0.1 * wanted, wanted)])
    assert values.tolist() == pytest.approx([1 - np.dot(*embeddings), 0], abs=1e-6)
    assert values[0] > 1e-5


def test_the_utmos_loss_has_the_gradient_of_the_metrics_score_on_the_same_crops(utmos_folder, buzz):
    from lipsplit.losses.utmos import UtmosLoss

    loss, wave = UtmosLoss(utmos_folder).train(), buzz(0).requires_grad_()
    torch.manual_seed(1)
    seed = torch.randint(2**31, (1,)).item()
    crop, images = loss.inputs(wave, np.random.RandomState(seed))
    opinion = loss.network(crop[None], images[None])

    torch.manual_seed(1)
    value = loss.each([Stream(wave, wave.detach())])

    torch.testing.assert_close(value, 5 - opinion)
    (gradient,), (expected,) = torch.autograd.grad(value, wave), torch.autograd.grad(-opinion, wave)
    torch.testing.assert_close(gradient / expected.norm(), expected / expected.norm())
