"""Batches that depend only on the seed and their place in the run, whichever worker or rank makes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import default_collate

from lipsplit.data.augment.rng import Rng

VALIDATION_SEED = 2**32  # Outside the range of a run's seed, and the same for every run.


class Examples(Protocol):
    def __len__(self) -> int: ...

    def __call__(self, index: int, draws: Rng, /) -> Any:
        """The item. Whatever is random about it comes from `draws`."""


class Pick(NamedTuple):
    """An item's number, and the seed of its draws."""

    item: int
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Batches:
    """How to make a batch from the numbers of some items and the draws of each.

    Attributes:
        passes: How often an epoch, or a validation, goes through the items.
        size: Of a batch, where that is not `data.batch_size`. For validation only.
    """

    make: Callable[[Sequence[int], Sequence[Rng]], Any]
    items: int
    passes: int = 1
    size: int | None = None

    @classmethod
    def of(
        cls, examples: Examples, collate: Callable[..., Any] = default_collate, passes: int = 1, size: int | None = None
    ) -> Batches:
        return cls(partial(_one_by_one, examples, collate), len(examples), passes, size)

    def __call__(self, picks: Sequence[Pick]) -> Any:
        """No picks give an empty tuple."""
        return self.make([pick.item for pick in picks], [Rng(*pick.seed) for pick in picks]) if picks else ()

    def picks(self, seed: int, epoch: int, places: range) -> list[Pick]:
        """Each pass has an order of its own."""
        return [
            Pick(int(_order(self.items, seed, epoch, place // self.items)[place % self.items]), (seed, epoch, place))
            for place in places
        ]

    def validation_picks(self, size: int) -> list[list[Pick]]:
        """Every item once in each pass, with the same draws every time."""
        places, size = range(self.items * self.passes), self.size or size
        return [self.picks(VALIDATION_SEED, 0, places[start : start + size]) for start in places[::size]]


@dataclass(frozen=True)
class TrainingPicks:
    """One rank's batches for some optimiser steps. The ranks share each batch of `size` items among them."""

    batches: Batches
    seed: int
    steps: range
    steps_per_epoch: int
    accumulation: int
    size: int
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return len(self.steps) * self.accumulation

    def __iter__(self) -> Iterator[list[Pick]]:
        for step in self.steps:
            epoch, done = divmod(step, self.steps_per_epoch)
            for batch in range(done * self.accumulation, (done + 1) * self.accumulation):
                places = range(batch * self.size, (batch + 1) * self.size)
                yield self.batches.picks(self.seed, epoch, places[self.rank :: self.ranks])


def _one_by_one(examples: Examples, collate: Callable[..., Any], items: Sequence[int], draws: Sequence[Rng]) -> Any:
    return collate([examples(*pick) for pick in zip(items, draws, strict=True)])


@lru_cache(maxsize=4)
def _order(items: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(items)
