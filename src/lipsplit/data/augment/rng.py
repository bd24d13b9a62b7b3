"""The random generator of augmentation, and the datasets that take one."""

from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


class Rng:
    """Random tensors, all from one seed."""

    def __init__(self, *seed: int, device: torch.device | str = "cpu") -> None:
        """For any `device` but the CPU, draw inside `with torch.device(device)`."""
        self.generator = torch.Generator(device).manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(shape, generator=self.generator)

    def below(self, count: int) -> int:
        return int(torch.randint(count, (), generator=self.generator))

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return low * (high / low) ** self.uniform(0, 1, *shape)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability

    def decibels(self, low: float, high: float, *shape: int) -> Tensor:
        """Gains of amplitude, uniform in decibels."""
        return 10 ** (self.uniform(low, high, *shape) / 20)

    def wander(self, length: int, period: float, *shape: int) -> Tensor:
        """(*shape, length): smooth noise of about unit size that takes a new value every `period` steps."""
        knots = self.normal(int(np.prod(shape)), 1, 1, int(length / period) + 2)
        return F.interpolate(knots, (1, length), mode="bicubic", align_corners=True).view(*shape, length)

    def spans(self, probability: float, shortest: float, longest: float, batch: int, length: int) -> Tensor:
        """(batch, length), true over one span in some rows. Its bounds are shares of the length."""
        width = self.uniform(shortest, longest, batch, 1) * length
        start = self.uniform(0, 1, batch, 1) * (length - width)
        steps = torch.arange(length)
        return (steps >= start) & (steps < start + width) & self.chance(probability, batch, 1)


class Examples(Protocol):
    """A dataset whose items take all their randomness from a given generator, which is what makes resuming exact."""

    def __len__(self) -> int: ...

    def __call__(self, index: int, rng: Rng, /) -> Any: ...
