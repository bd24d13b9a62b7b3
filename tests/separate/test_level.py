import pytest
import torch
from by_name import noise
from torch.overrides import TorchFunctionMode

from lipsplit.separate.level import match_mixture_level


class WithoutFloat64(TorchFunctionMode):
    """As on Apple's GPUs."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert getattr(result, "dtype", None) != torch.float64
        return result


@pytest.mark.parametrize("gain", [1e-20, -1.0, 1e20])
def test_levels_are_restored_in_float32_also_under_autocast(gain):
    sources = noise(1, 2, 64_000) * torch.tensor([[0.1], [0.01]])
    sources -= sources.mean(-1, keepdim=True)
    with WithoutFloat64(), torch.autocast("cpu", torch.bfloat16):
        restored = match_mixture_level(gain * sources, sources.sum(1))
    torch.testing.assert_close(restored, sources, atol=1e-5, rtol=0)


@pytest.mark.parametrize("gain", [0.0, 1.0])
def test_silent_or_equal_estimates_give_the_mixture_at_most_and_a_finite_gradient(gain):
    mixture = noise(1, 8000) - noise(1, 8000).mean()
    estimates = (gain * mixture[:, None].repeat(1, 2, 1)).requires_grad_()
    restored = match_mixture_level(estimates, mixture)
    torch.testing.assert_close(restored.sum(1), gain * mixture, atol=1e-4, rtol=0)
    restored.square().sum().backward()
    assert estimates.grad.isfinite().all()
