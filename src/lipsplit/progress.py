"""How long work reports its progress without knowing who shows it."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]  # stage, done, total


def no_progress(stage: str, done: float, total: float) -> None:
    """Reports to nobody."""
