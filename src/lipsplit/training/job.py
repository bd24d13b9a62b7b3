"""`train.py`: one entry for every experiment."""

import time
from typing import Any

from hydra.utils import get_method
from omegaconf import DictConfig

from lipsplit.progress import Progress


def run(config: DictConfig, progress: Progress) -> Any:
    """Gives the best validation score, which a sweeper should maximise, or whatever a `fit` function returns."""
    if config.fit:
        return get_method(config.fit)(config, progress)

    started = time.monotonic()
    from lipsplit.training.trainer import train  # Lightning is slow to import.

    return train(config, progress, started).state.best_score
