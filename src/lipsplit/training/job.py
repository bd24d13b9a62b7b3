"""`train.py`: one entry for every experiment."""

from typing import Any

from hydra.utils import get_method
from omegaconf import DictConfig

from lipsplit.progress import Progress


def run(config: DictConfig, progress: Progress) -> Any:
    if config.fit:
        return get_method(config.fit)(config, progress)

    from lipsplit.training.sitting import train  # Lightning is slow to import.

    return train(config, progress)
