"""How long training takes over a batch, and how much of that it waits for the loader."""

import time


class Pace:
    """The loop reads each step's gradient norm, so a GPU has done its work when a step ends."""

    def __init__(self) -> None:
        self.batches, self.waiting, self.working, self.clock = 0, 0.0, 0.0, time.monotonic()

    def batch_arrived(self) -> None:
        self.waiting += self._lap()

    def batch_done(self) -> None:
        self.batches, self.working = self.batches + 1, self.working + self._lap()

    def __str__(self) -> str:
        seconds = self.waiting + self.working
        return f"{1000 * seconds / self.batches:,.0f} ms a batch, {self.waiting / seconds:.1%} of it waiting for data"

    def _lap(self) -> float:
        before, self.clock = self.clock, time.monotonic()
        return self.clock - before
