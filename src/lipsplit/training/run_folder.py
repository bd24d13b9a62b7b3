"""A run's folder: the settings that it was started with, and the state from which it resumes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from lipsplit.checkpoints.folder import BEST_OF_RUN, CONFIG_FILE
from lipsplit.errors import ConfigError, ModelError, OutputError
from lipsplit.files import atomic_path, writing_to
from lipsplit.settings import dotted

FORMAT_VERSION = 1
SETTINGS_FILE, STATE_FILE, LOCK_FILE, CURVES = "config.yaml", "last.ckpt", ".lock", "tensorboard"
LOCK_SECONDS = 10  # The workers of a killed run hold its lock for up to five more.
# Where things are and what computes them may change between the sittings of one run.
FREE_TO_CHANGE = {
    *("out", "run_name", "save_every_minutes", "max_skipped_steps", "compile"),
    *(f"data.{key}" for key in ("root", "noise", "cache", "features", "workers", "how_to_get", "skip_bad")),
    *(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "strategy", "max_time", "log_every_n_steps")),
}
LENGTH = {"trainer.max_epochs", "trainer.max_steps", "scheduler.budget_minutes"}


def read_state(config: DictConfig) -> dict[str, Any] | None:
    """That of the run under way in `out`, if there is one and it has these settings."""
    folder = Path(config.out).expanduser()
    if not (folder / STATE_FILE).exists():
        return None
    try:
        state = torch.load(folder / STATE_FILE, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except Exception as error:  # A damaged pickle can raise anything.
        raise ModelError(
            f"{folder / STATE_FILE}: is damaged, or is not a run's state ({type(error).__name__}); "
            f"choose another out=, where init_from={folder} starts from this run's best weights"
        ) from error
    if version != FORMAT_VERSION:
        raise ModelError(f"{folder}: has format version {version}, and this lipsplit reads {FORMAT_VERSION}")
    if not state["standing"]["step"] and not (folder / BEST_OF_RUN).exists():
        return None  # Nothing was learnt, perhaps for want of memory, so other settings are welcome.
    before, now = dict(dotted(state["settings"])), dict(dotted(_resolved(config)))
    # A run can be made longer, unless the rates that it has used were set by its length.
    shaped_by_length = config.scheduler.decay != "none" or config.scheduler.warmup_share
    for key in sorted((before.keys() | now.keys()) - FREE_TO_CHANGE - (set() if shaped_by_length else LENGTH)):
        if before.get(key) != now.get(key):
            raise ConfigError(
                f"{folder}: was started with {key}={before.get(key)}, not {now.get(key)}; "
                f"repeat its settings to resume it, or choose another out= (init_from={folder} starts from its weights)"
            )
    return state


def write_state(config: DictConfig, state: Mapping[str, Any]) -> None:
    with atomic_path(Path(config.out).expanduser() / STATE_FILE) as scratch, scratch.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION, "settings": _resolved(config), **state}, file)


def check_unused(folder: Path) -> None:
    """For a new run. One that was killed before it saved anything has left nothing to lose."""
    if (folder / BEST_OF_RUN).exists() or (folder / CONFIG_FILE).exists():
        raise OutputError(f"{folder}: holds weights but no {STATE_FILE} to resume from; choose another out=")
    if (folder / SETTINGS_FILE).exists() and not (folder / SETTINGS_FILE).read_bytes().startswith(b"format_version:"):
        raise OutputError(f"{folder}: holds a {SETTINGS_FILE} that is not a run's; choose another out=")


@contextmanager
def occupying(config: DictConfig) -> Iterator[None]:
    """Keeps other runs out of the folder, and records the settings in it."""
    folder = Path(config.out).expanduser()
    lock = FileLock(folder / LOCK_FILE, timeout=LOCK_SECONDS)
    with writing_to(folder):
        try:
            lock.acquire()
        except Timeout as error:
            raise OutputError(f"{folder}: another run is training in it; stop that, or choose another out=") from error
    try:
        with atomic_path(folder / SETTINGS_FILE) as scratch:
            settings = {"format_version": FORMAT_VERSION, **_resolved(config)}
            scratch.write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8")
        yield
    finally:
        lock.release()


def _resolved(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True)
