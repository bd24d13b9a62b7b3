"""Naming the extra that a command needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from lipsplit.errors import LipsplitError


@contextmanager
def needing_extra(command: str, extra: str | None) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        install = f"pip install '.[{extra}]' in a checkout of lipsplit"
        raise LipsplitError(f"{command} needs {error.name}, from the extra '{extra}': {install}") from error
