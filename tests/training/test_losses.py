import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from training_helpers import MINUTE_SEPARATOR, saved_state

from lipsplit.data.datasets.separation_examples import SeparationBatch
from lipsplit.errors import ConfigError
from lipsplit.losses.infonce import symmetric_infonce
from lipsplit.losses.si_snr import match_by_si_snr
from lipsplit.progress import no_progress
from lipsplit.training.tasks.separator import SeparatorTask

TEXT_LOSS = "+losses.text={_target_:training_helpers.TextLoss,%s}"


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_si_snr_agrees_with_torchmetrics():
    theirs = pytest.importorskip("torchmetrics.functional.audio").scale_invariant_signal_noise_ratio
    references = noise(3, 2, 800)
    estimates = 3 * references + noise(3, 2, 800, seed=1) + 5

    torch.testing.assert_close(match_by_si_snr(estimates, references).si_snr, theirs(estimates, references))


@given(st.lists(st.permutations(range(3)), min_size=2, max_size=2))
def test_each_item_gets_its_own_permutation(orders):
    references = noise(2, 3, 200)
    estimates = references + 0.3 * noise(2, 3, 200, seed=1)
    shuffled = torch.stack([item[list(order)] for item, order in zip(estimates, orders, strict=True)])

    matched = match_by_si_snr(shuffled, references)

    assert torch.equal(matched.estimates, estimates)
    torch.testing.assert_close(matched.loss, match_by_si_snr(estimates, references).loss)


def test_a_silent_reference_has_no_say():
    references = noise(1, 2, 800)
    estimates = (references + noise(1, 2, 800, seed=1)).requires_grad_()
    first_alone = match_by_si_snr(estimates, references).si_snr[0, 0]

    loss = match_by_si_snr(estimates, references * torch.tensor([[1], [0]])).loss
    loss.backward()

    torch.testing.assert_close(loss, -first_alone)
    assert estimates.grad.isfinite().all() and not estimates.grad[0, 1].any()


def test_silence_scores_below_the_unprocessed_mixture():
    references = noise(1, 2, 800)
    mixture = references.sum(1, keepdim=True).expand(-1, 2, -1)
    assert match_by_si_snr(0 * mixture, references).loss > match_by_si_snr(mixture, references).loss + 50


def test_padding_is_not_scored():
    estimates, references = noise(1, 2, 800), noise(1, 2, 800, seed=1)
    padded = match_by_si_snr(estimates, references, torch.tensor([500]))
    torch.testing.assert_close(padded.loss, match_by_si_snr(estimates[..., :500], references[..., :500]).loss)


@pytest.mark.parametrize("gain", [0.0, 1000.0])
def test_si_snr_stays_finite_in_half_precision(gain):
    with torch.autocast("cpu", torch.float16):
        assert match_by_si_snr((gain * noise(1, 2, 800)).half(), noise(1, 2, 800, seed=1).half()).loss.isfinite()


class Given(torch.nn.Module):
    def __init__(self, estimates):
        super().__init__()
        self.estimates = estimates

    def forward(self, _):
        return self.estimates


@pytest.fixture
def losses_of(configure, separator_settings):
    """The task's losses for some estimates of a fixed batch."""
    task = SeparatorTask(configure(*separator_settings, TEXT_LOSS % "gradient_share:0.1"), no_progress).train()
    references = noise(2, 2, 800)

    def losses(change, texts=(("a", "b"), ("c", None))):
        task.model = Given(change(references + 0.3 * noise(2, 2, 800, seed=1)).requires_grad_())
        batch = SeparationBatch(references.sum(1), references, torch.tensor([800, 800]), texts)
        return task.losses(batch), task.model.estimates

    return losses


def test_auxiliary_losses_ignore_the_order_gain_and_mean_of_the_outputs(losses_of):
    torch.testing.assert_close(
        losses_of(lambda x: -100 * x.flip(1) + 7)[0], losses_of(lambda x: x)[0], atol=1e-3, rtol=0
    )


def test_a_gradient_share_is_fixed_by_the_first_batch_that_has_a_gradient(losses_of):
    without_text, _ = losses_of(lambda x: x, texts=[(None, None)] * 2)
    losses, estimates = losses_of(lambda x: x)
    whole, main = (torch.autograd.grad(x, estimates, retain_graph=True)[0] for x in (losses["loss"], -losses["si_snr"]))

    assert without_text["text"] == 0 and without_text["loss"] == -without_text["si_snr"]
    shares = (whole - main).norm(dim=(1, 2)) / main.norm(dim=(1, 2))
    assert shares.prod().sqrt().item() == pytest.approx(0.1, rel=1e-3)


def test_networks_are_frozen_and_never_saved_and_a_weight_of_0_builds_none(train, challenge):
    settings = ["data=challenge_dev", f"data.root={challenge}", *MINUTE_SEPARATOR, "data.segment_seconds=1"]
    settings.append("trainer.max_steps=2")
    loss = train(*settings, TEXT_LOSS % "weight:2", "out=run").auxiliary_losses["text"]

    assert loss.gain == 50 and not loss.training
    assert not [key for key in saved_state("run")["state_dict"] if "gain" in key]
    assert not train(*settings, "+losses.absent={_target_:no.such.Loss,weight:0}").auxiliary_losses


def test_constant_embeddings_give_twice_the_log_of_the_frames():
    same = F.normalize(torch.ones(3, 20, 4), dim=-1)
    assert symmetric_infonce(same, same, torch.ones(3, 20, dtype=torch.bool), 14.0).item() == pytest.approx(
        2 * math.log(20)
    )


def test_infonce_is_the_papers_alone_and_in_a_padded_batch():
    video, audio = F.normalize(noise(2, 9, 4), dim=-1), F.normalize(noise(2, 9, 4, seed=1), dim=-1)
    similarities = video[0, :6] @ audio[0, :6].T / 0.07
    expected = F.cross_entropy(similarities, torch.arange(6)) + F.cross_entropy(similarities.T, torch.arange(6))

    valid = torch.arange(9) < torch.tensor([[6], [0]])
    torch.testing.assert_close(symmetric_infonce(video, audio, valid, 1 / 0.07), expected)


@pytest.mark.parametrize(
    ("overrides", "shares"),
    [
        (["+losses.si_snr.weight=0.5"], {"si_snr": -0.5}),
        (["+losses.si_snr.weight=0", TEXT_LOSS % "weight:2"], {"text": 2}),
        (["+loss._target_=lipsplit.losses.LogErrorLoss"], {"main": 1}),
        (["loss={_target_:lipsplit.losses.LogErrorLoss}", "+losses.si_snr.weight=3"], {"main": 1, "si_snr": -3}),
    ],
)
def test_the_loss_is_the_weighted_sum_that_was_asked_for(configure, separator_settings, overrides, shares):
    task, references = SeparatorTask(configure(*separator_settings, *overrides)), noise(1, 2, 800)

    losses = task.losses(SeparationBatch(references.sum(1), references, torch.tensor([800]), [("a", "b")]))

    torch.testing.assert_close(losses["loss"], sum(share * losses[name] for name, share in shares.items()))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+losses.si_snr.weight=0", "leaves no loss"),
        ("+losses.si_snr.gradient_share=0.1", "takes a weight and nothing else"),
        ("+losses.mine.weight=1", "losses.mine needs a _target_"),
        (TEXT_LOSS % "weight:1,wieght:2", "losses.text: cannot be built"),
    ],
)
def test_no_loss_setting_is_ignored(configure, separator_settings, override, message):
    with pytest.raises(ConfigError, match=message):
        SeparatorTask(configure(*separator_settings, override))


def test_a_step_and_a_validation_need_no_float64_which_mps_lacks(configure, separator_settings):
    class Dtypes(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **kwargs or {})
            seen.update(x.dtype for x in tree_leaves(result) if isinstance(x, torch.Tensor) and x.ndim)
            return result

    stoi = "+losses.stoi={_target_:lipsplit.losses.StoiLoss,gradient_share:0.1}"
    task = SeparatorTask(
        configure(*separator_settings, "+scenes=default", "data.segment_seconds=0.3", "score=snr", stoi)
    )
    dry, seen = task.training_batches(task.training_batches.indices(0, 0, range(2))), set()

    with Dtypes():
        batch = task.on_after_batch_transfer(dry, 0)
        task.losses(batch)["loss"].backward()
        task.measure(batch)

    assert torch.float32 in seen and not seen & {torch.float64, torch.complex128}
