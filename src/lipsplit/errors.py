"""Errors that a user can act on. The command line shows them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class LipsplitError(Exception):
    """The message names the file or setting at fault, and the cause."""


class InputError(LipsplitError):
    """A recording or a data set is missing or unusable."""


class OutputError(LipsplitError):
    """Results cannot be written where they were asked for."""


class ModelError(LipsplitError):
    """Weights are missing, or are not what they were asked to be."""


class ConfigError(LipsplitError):
    """A setting is unknown, out of range, or at odds with an earlier run."""


@contextmanager
def model_hint(hint: str | None, caught: type[LipsplitError] = ModelError) -> Iterator[None]:
    """Adds how to get the weights to a failure to load them."""
    try:
        yield
    except caught as error:
        raise ModelError(f"{error}. {hint}" if hint else str(error)) from error


@contextmanager
def needing_extra(command: str, extra: str | None) -> Iterator[None]:
    """Turns a missing library into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        install = f"pip install '.[{extra}]' in a checkout of lipsplit"
        raise LipsplitError(f"{command} needs {error.name}, from the extra '{extra}': {install}") from error


def first_line(error: BaseException) -> str:
    """The gist of a library's error, to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
