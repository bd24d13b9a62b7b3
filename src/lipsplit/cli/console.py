"""What a person at the terminal sees: messages and progress bars, all on standard error."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from lipsplit.errors import LipsplitError, first_line
from lipsplit.files import printable
from lipsplit.progress import Progress

OUT_OF_MEMORY = (
    "the GPU is out of memory. Close what else uses it, or use the CPU (--device cpu, or device=cpu). In training, "
    "lower data.batch_size and raise trainer.accumulate_grad_batches"
)
# File names are the user's text: never markup, and never broken across lines.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        console.print(printable(prefix + record.getMessage()))


log = logging.getLogger("lipsplit")


@contextmanager
def plain_messages() -> Iterator[None]:
    """Shows the package's log, and turns errors that the user can act on into a message and an exit status."""
    log.handlers, log.propagate = [_ConsoleHandler()], False
    log.setLevel(logging.INFO)
    try:
        yield
    except LipsplitError as error:
        log.error("%s", error)
        sys.exit(1)
    except RuntimeError as error:
        if not _is_full_gpu(error):
            raise
        log.error("%s", OUT_OF_MEMORY)
        sys.exit(1)
    except KeyboardInterrupt:
        log.error("interrupted")
        sys.exit(128 + signal.SIGINT)


def unexpected(error: Exception) -> str:
    """One line for an error that has no message of ours, where a traceback would end a whole batch."""
    return OUT_OF_MEMORY if _is_full_gpu(error) else f"failed with {type(error).__name__}: {first_line(error)}"


def _is_full_gpu(error: Exception) -> bool:
    return type(error).__name__ == "OutOfMemoryError"  # By name, as this module must not wait for torch.


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, from the first report on, and only on a terminal."""
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    display = bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
    )
    tasks: dict[str, bars.TaskID] = {}

    def report(stage: str, done: float, total: float) -> None:
        if stage not in tasks:
            tasks[stage] = display.add_task(stage)
            display.start()
        display.update(tasks[stage], completed=done, total=total or None)

    try:
        yield report
    finally:
        if tasks and not display.disable:
            display.stop()
