"""Closing up the jumps of a recorder's clock, by the same amount in sound and picture."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

STEP_BACK_SECONDS = 0.1  # Less is the jitter of a live recording.
RESTART_SPREAD_SECONDS = 10.0  # After a jump, the streams start again within this of each other.


@dataclass
class Run:
    """Packets of one stream whose timestamps follow on. Times are in seconds, as stamped."""

    stream: int
    first_packet: int  # Counted within the stream.
    start: float
    end: float
    shift: float = 0.0


def close_jumps(runs: Sequence[Run], longest_pause: float) -> None:
    """Sets the shift of each run, given in the order of their first packets.

    Runs that start again together share a shift, the least that lets none overlap its stream's past. A hole in one
    stream while another goes on is no jump, and stays a hole.
    """
    epochs: list[list[Run]] = [[]]
    latest: dict[int, tuple[Run, list[Run]]] = {}
    for run in runs:
        previous, its_epoch = latest.get(run.stream, (None, epochs[-1]))
        if previous is None or previous.end < run.start <= max(other.end for other in its_epoch) + longest_pause:
            epoch = its_epoch
        elif its_epoch is not epochs[-1] and abs(run.start - epochs[-1][0].start) < RESTART_SPREAD_SECONDS:
            epoch = epochs[-1]
        else:
            epochs.append(epoch := [])
        epoch.append(run)
        latest[run.stream] = run, epoch

    ends: dict[int, float] = defaultdict(lambda: float("-inf"))
    for number, epoch in enumerate(epochs):
        shift = max(ends[run.stream] - run.start for run in epoch) if number else 0.0
        for run in epoch:
            run.shift, ends[run.stream] = shift, max(ends[run.stream], run.end + shift)
