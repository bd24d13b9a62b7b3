"""How long work reports its progress without knowing who shows it."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

type Progress = Callable[[str, float, float], None]  # stage, done, total


def no_progress(stage: str, done: float, total: float) -> None:
    """Reports to nobody."""


@contextmanager
def in_background[T](work: Callable[[Progress], T], progress: Progress) -> Iterator[Future[T]]:
    """Runs `work` beside the block. If the block ends first, as on Ctrl-C, the work ends at its next report."""
    unwanted = Event()

    def report(stage: str, done: float, total: float) -> None:
        if unwanted.is_set():
            raise CancelledError
        progress(stage, done, total)

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work, report)
        finally:
            unwanted.set()
