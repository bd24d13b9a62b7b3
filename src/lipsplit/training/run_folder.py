"""A run's folder: the settings that it was started with, and the state from which it resumes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from lipsplit.errors import ConfigError
from lipsplit.files import atomic_path

FORMAT_VERSION = 1
SETTINGS_FILE, STATE_FILE = "config.yaml", "last.ckpt"
# Where things are and what computes them may change between the sittings of one run.
FREE_TO_CHANGE = {"out", "data.root", "data.cache", "data.workers", "data.how_to_get", "trainer.accelerator"}


def start_or_resume(config: DictConfig) -> Path | None:
    """Records the settings, or checks them against those of the run under way. Gives its state, if any."""
    folder = Path(config.out)
    settings = OmegaConf.create({"format_version": FORMAT_VERSION, **config})
    OmegaConf.resolve(settings)
    if not (folder / STATE_FILE).exists():
        with atomic_path(folder / SETTINGS_FILE) as scratch:
            OmegaConf.save(settings, scratch)
        return None
    if not (folder / SETTINGS_FILE).exists():
        raise ConfigError(f"{folder}: has {STATE_FILE} but no {SETTINGS_FILE}; choose another out=")
    before, now = (dict(_leaves(OmegaConf.to_container(x))) for x in (OmegaConf.load(folder / SETTINGS_FILE), settings))
    for key in sorted((before.keys() | now.keys()) - FREE_TO_CHANGE):
        if before.get(key) != now.get(key):
            raise ConfigError(
                f"{folder}: was started with {key}={before.get(key)}, not {now.get(key)}; "
                f"repeat its settings to resume it, or choose another out= (init_from={folder} starts from its weights)"
            )
    return folder / STATE_FILE


def _leaves(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
