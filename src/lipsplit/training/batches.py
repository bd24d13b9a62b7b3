"""Batches that depend only on the seed, the epoch and their number, whichever worker or rank makes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset, Sampler

from lipsplit.data.draws import Draws

MakeBatch = Callable[[Sequence[int], Draws], Any]  # From the numbers of some items.


@dataclass(frozen=True)
class Batches(Dataset):
    """An epoch goes `passes` times through the items, each time in another order. Keys are (epoch, batch)."""

    make: MakeBatch
    items: int
    batch_size: int
    seed: int
    passes: int = 1

    def __len__(self) -> int:
        return max(self.items * self.passes // self.batch_size, 1)

    def __getitem__(self, key: tuple[int, int]) -> Any:
        epoch, batch = key
        places = range(batch * self.batch_size, (batch + 1) * self.batch_size)
        chosen = [
            int(_order(self.items, self.seed, epoch, place // self.items)[place % self.items]) for place in places
        ]
        return self.make(chosen, Draws(self.seed, epoch, batch))


@lru_cache(maxsize=4)
def _order(items: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(items)


class BatchKeys(Sampler[tuple[int, int]]):
    """This rank's batches of an epoch. Every rank gets as many."""

    def __init__(self, batches: int, epoch: Callable[[], int], rank: int, ranks: int) -> None:
        self.count, self.epoch, self.rank, self.ranks = -(-batches // ranks), epoch, rank, ranks

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[tuple[int, int]]:
        epoch = self.epoch()
        return ((epoch, index * self.ranks + self.rank) for index in range(self.count))


def loader(batches: Batches, epoch: Callable[[], int], workers: int, rank: int = 0, ranks: int = 1) -> DataLoader:
    keys = BatchKeys(len(batches), epoch, rank, ranks)
    return DataLoader(batches, batch_size=None, sampler=keys, num_workers=workers, persistent_workers=workers > 0)
