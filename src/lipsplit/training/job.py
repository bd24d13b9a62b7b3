"""`train.py`: one entry for every experiment."""

import logging
import math
import time
from typing import Any

from hydra.utils import get_method
from omegaconf import DictConfig

from lipsplit.progress import Progress
from lipsplit.training.schedule import Diverged
from lipsplit.training.sweep import as_own_run, is_sweep

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> Any:
    """Gives the best validation score, which a sweeper should maximise, or whatever a `fit` function returns."""
    if not is_sweep():
        return _run(config, progress)
    with as_own_run(config):
        try:
            return _run(config, progress)
        except Diverged as error:  # In a sweep that is a result, and the other jobs must still run.
            log.error("%s", error)
            return -math.inf


def _run(config: DictConfig, progress: Progress) -> Any:
    if config.fit:
        return get_method(config.fit)(config, progress)

    started = time.monotonic()
    from lipsplit.training.trainer import train  # Lightning is slow to import.

    return train(config, progress, started).state.best_score
