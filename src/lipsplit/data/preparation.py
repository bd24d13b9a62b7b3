"""What preparing any corpus needs: workers, a cache that one process fills at a time, and a list of faults."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch.utils.data import DataLoader, Dataset

from lipsplit.errors import InputError, LipsplitError
from lipsplit.files import writing_to

LOCK_FILE = ".lock"
MOST_LISTED = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ErrorsAsValues(Dataset):
    """Gives errors as values, since a loader's worker would raise them with its traceback in the message."""

    function: Callable[[Any], Any]

    def __getitem__(self, item: Any) -> Any:
        try:
            return self.function(item)
        except LipsplitError as error:
            return error


def unchanged[Item](value: Item) -> Item:
    return value


def in_workers[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result | LipsplitError]:
    """In order. A loader's workers end when their parent is killed, which those of a process pool do not."""
    workers = workers if len(items) > 1 else 0
    yield from DataLoader(ErrorsAsValues(function), None, sampler=items, num_workers=workers, collate_fn=unchanged)


@contextmanager
def cache_lock(cache: Path) -> Iterator[None]:
    """Ranks that start together take turns, and all but the first find the work done."""
    lock = FileLock(cache / LOCK_FILE)
    with writing_to(cache):
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info("Waiting for another process to fill %s", cache)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def report_faults(faults: Sequence[str], total: int, what: str, skip_bad: bool) -> None:
    """Stops, or with `skip_bad` only warns, if there are any."""
    if not faults:
        return
    listed = "".join(f"\n  {fault}" for fault in [*faults[:MOST_LISTED], *["..."] * (len(faults) > MOST_LISTED)])
    if len(faults) == total:
        raise InputError(f"none of {total} {what} can be used:{listed}")
    if not skip_bad:
        raise InputError(
            f"{len(faults)} of {total} {what} cannot be used (data.skip_bad=true leaves them out):{listed}"
        )
    log.warning("%d of %d %s are left out:%s", len(faults), total, what, listed)
