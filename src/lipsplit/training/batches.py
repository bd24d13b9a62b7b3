"""Batches that depend only on the seed and their position in the run, whichever worker or rank makes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import default_collate

from lipsplit.data.augment.rng import Examples, Rng

VALIDATION_SEED = 2**32  # Outside the range of a run's seed, and the same for every run.


class SeededIndex(NamedTuple):
    """An item's index, and the seed of its augmentation."""

    item: int
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Batches:
    """A dataset of batches. `make` builds one from the indices of some items, and a random generator for each.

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

    def __call__(self, indices: Sequence[SeededIndex]) -> Any:
        """No indices give an empty tuple."""
        return self.make([item for item, _ in indices], [Rng(*seed) for _, seed in indices]) if indices else ()

    def indices(self, seed: int, epoch: int, positions: range) -> list[SeededIndex]:
        """The items at some positions in an epoch. Each pass has an order of its own."""
        indices = []
        for position in positions:
            number, offset = divmod(position, self.items)
            indices.append(SeededIndex(int(_order(self.items, seed, epoch, number)[offset]), (seed, epoch, position)))
        return indices

    def validation_indices(self, size: int) -> list[list[SeededIndex]]:
        """Every item once in each pass, with the same seeds every time."""
        positions, size = range(self.items * self.passes), self.size or size
        return [self.indices(VALIDATION_SEED, 0, positions[start : start + size]) for start in positions[::size]]


@dataclass(frozen=True)
class EpochSampler:
    """One rank's batches, from the next batch of the run to the end of that epoch.

    It has no state to save, as `batches_done` tells it where the run is. The ranks share each batch of `size` items.
    """

    batches: Batches
    seed: int
    batches_per_epoch: int
    size: int
    batches_done: Callable[[], int]
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return self.batches_per_epoch

    def __iter__(self) -> Iterator[list[SeededIndex]]:
        epoch, first = divmod(self.batches_done(), self.batches_per_epoch)
        for batch in range(first, self.batches_per_epoch):
            positions = range(batch * self.size, (batch + 1) * self.size)
            yield self.batches.indices(self.seed, epoch, positions[self.rank :: self.ranks])


def _one_by_one(examples: Examples, collate: Callable[..., Any], items: Sequence[int], rngs: Sequence[Rng]) -> Any:
    return collate([examples(item, rng) for item, rng in zip(items, rngs, strict=True)])


@lru_cache(maxsize=4)
def _order(items: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(items)
