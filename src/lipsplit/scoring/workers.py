"""Running jobs on every core, so that one that kills its process costs only itself."""

import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any

# multiprocessing would run the user's script again in each worker.
import loky

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
NO_CRASH_DUMP = {"PYTHONFAULTHANDLER": ""}
IDLE_SECONDS = 30  # After which a worker leaves, also if its parent was killed.


@dataclass(frozen=True)
class Failure:
    reason: str


class Workers:
    """Processes start at the first job, so a run that finds everything in the cache starts none."""

    def __init__(self, count: int | None) -> None:
        self.count = count or loky.cpu_count()
        self._pool: Any = None

    def run(self, function: Callable[[Any], Any], jobs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        """For each (tag, argument), yields (tag, result or `Failure`), in no fixed order."""
        waiting, running = iter(jobs), dict[Future, tuple[Any, Any]]()
        while True:
            for tag, argument in islice(waiting, 3 * self.count - len(running)):
                running[self._submit(function, argument)] = tag, argument
            if not running:
                return
            done, _ = wait(running, return_when=FIRST_COMPLETED)
            if any(isinstance(future.exception(), BrokenExecutor) for future in done):
                # PESQ's C code can crash on long files. Any running job may be the cause, so each goes again alone.
                self.close()
                yield from ((tag, self._alone(function, argument)) for tag, argument in running.values())
                running.clear()
            else:
                yield from ((running.pop(future)[0], future.result()) for future in done)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _alone(self, function: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return self._submit(function, argument).result()
        except BrokenExecutor:
            self.close()
            return Failure("it crashed its process")

    def _submit(self, function: Callable[[Any], Any], argument: Any) -> Future:
        if self._pool is None:
            self._pool = loky.ProcessPoolExecutor(
                self.count,
                timeout=IDLE_SECONDS,
                env=ONE_THREAD | NO_CRASH_DUMP,
                initializer=_leave_interrupts_to_parent,
            )
        try:
            return self._pool.submit(function, argument)
        except BrokenExecutor as error:
            broken: Future = Future()
            broken.set_exception(error)
            return broken


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
