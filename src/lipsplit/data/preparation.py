"""What preparing any corpus needs: workers, a cache that one process fills at a time, and a list of faults."""

import atexit
import logging
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import parent_process
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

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


def worker_loader(
    function: Callable[[Any], Any], items: Iterable[Any], workers: int, persistent: bool = False, **options: Any
) -> DataLoader:
    """A loader of `function(item)`, in order. `persistent` workers last for a whole training job.

    Workers are spawned on every system. A fork server would die of the SIGTERM that a scheduler sends to all of a
    job's processes, and take them with it before the step is saved.
    """
    if workers:
        start = partial(_start_worker, persistent)
        options |= {"multiprocessing_context": "spawn", "persistent_workers": persistent, "worker_init_fn": start}
    loader = DataLoader(ErrorsAsValues(function), None, sampler=items, num_workers=workers, collate_fn=_same, **options)
    if workers and persistent:
        atexit.register(_stop_workers, weakref.ref(loader))
    return loader


def in_workers[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result | LipsplitError]:
    """`function` of each item, in order. It must be importable, as it is pickled."""
    yield from worker_loader(function, items, min(workers, len(items)) if len(items) > 1 else 0)


def _same[Item](value: Item) -> Item:
    return value


def _start_worker(persistent: bool, _: int) -> None:
    def end_with_parent() -> None:
        cast(BaseProcess, parent_process()).join()
        os._exit(1)

    # torch's own watchdog misses a parent that is killed while the worker starts, or while it waits on a full pipe.
    threading.Thread(target=end_with_parent, daemon=True).start()
    if persistent:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The trainer finishes its step, saves, and then ends them.


def _stop_workers(reference: weakref.ref[Any]) -> None:
    """Python would end them with SIGTERM, which they ignore, and then wait for ever."""
    if (iterator := getattr(reference(), "_iterator", None)) is not None:
        iterator._shutdown_workers()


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
    listed = "".join(f"\n  {fault}" for fault in faults[:MOST_LISTED])
    if len(faults) > MOST_LISTED:
        listed += "\n  ..."
    if len(faults) == total:
        raise InputError(f"none of {total} {what} can be used:{listed}")
    if not skip_bad:
        raise InputError(
            f"{len(faults)} of {total} {what} cannot be used (data.skip_bad=true leaves them out):{listed}"
        )
    log.warning("%d of %d %s are left out:%s", len(faults), total, what, listed)
