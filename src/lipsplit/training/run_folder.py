"""A run's folder: its settings, its metrics, and the checkpoint from which it resumes."""

import csv
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger
from pytorch_lightning.plugins import TorchCheckpointIO

from lipsplit.checkpoints import BEST_OF_RUN, CONFIG_FILE
from lipsplit.errors import ConfigError, InputError, ModelError, OutputError
from lipsplit.files import atomic_path, read_text, writing_to
from lipsplit.models.registry import check_imports
from lipsplit.settings import dotted, validate
from lipsplit.training.settings import TaskSettings

SETTINGS_FILE, LAST_CHECKPOINT, METRICS_FILE, LOCK_FILE = "config.yaml", "last.ckpt", "metrics.csv", ".lock"
SETTINGS_VERSION, CHECKPOINT_VERSION = 1, 2
LENGTH_KEYS = {"trainer.max_epochs", "trainer.max_steps", "scheduler.budget_minutes"}


@dataclass
class RunCheckpointIO(TorchCheckpointIO):
    """Writes checkpoints atomically, and hands Lightning the one that has been read and checked already."""

    resumed: dict[str, Any]

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_path(Path(path)) as scratch, scratch.open("wb") as file:
            torch.save(checkpoint | {"format_version": CHECKPOINT_VERSION}, file)

    def load_checkpoint(self, *_: Any, **__: Any) -> dict[str, Any]:
        checkpoint = self.resumed.copy()
        self.resumed.clear()  # Or its tensors would stay in memory for the whole job.
        return checkpoint


def read_last_checkpoint(settings: TaskSettings) -> dict[str, Any]:
    """The checkpoint to resume from, which is empty for a new run. Only tensors and plain values are read."""
    folder = settings.out
    if not (path := folder / LAST_CHECKPOINT).exists():
        check_unused(folder)
        return {}
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        version = checkpoint["format_version"]
    except Exception as error:  # A damaged pickle can raise anything.
        raise ModelError(
            f"{path}: is damaged, or holds more than tensors and plain values ({type(error).__name__}); "
            f"choose another out=, where init_from={folder} starts from this run's best weights"
        ) from error
    if version not in range(1, CHECKPOINT_VERSION + 1):
        raise ModelError(f"{folder}: has format version {version}, and this lipsplit reads up to {CHECKPOINT_VERSION}")
    checkpoint = _from_version_1(checkpoint) if version == 1 else checkpoint
    if not checkpoint["global_step"] and not (folder / BEST_OF_RUN).exists():
        return {}  # Nothing was learnt, perhaps for want of memory, so other settings are welcome.
    _check_same_settings(checkpoint, settings)
    if checkpoint["model"] != settings.model:
        check_imports(checkpoint["model"], settings.allow_imports)
    return checkpoint


def match_to_task(checkpoint: dict[str, Any], task: Any) -> None:
    """Checks that the data is the same, and does the part of reading version 1 that needs the task."""
    if checkpoint["sizes"] != task.sizes:
        before, now = ("{} training and {} validation items".format(*x) for x in (checkpoint["sizes"], task.sizes))
        raise InputError(
            f"{task.settings.out}: was started with {before}, and now has {now}; restore them, or choose another out="
        )
    weights, step = checkpoint["state_dict"], checkpoint["global_step"]
    if checkpoint["format_version"] == 1 and hasattr(task, "loss_weights"):
        weights["loss_weights"] = weights.pop("weights")
    if checkpoint.get("averaged"):
        trained = [name for name, parameter in task.model.named_parameters("model") if parameter.requires_grad]
        checkpoint |= {
            "current_model_state": weights,
            "state_dict": weights | dict(zip(trained, checkpoint["averaged"], strict=True)),
            "averaging_state": {"n_averaged": torch.tensor(step)},
            "callbacks": {"EMA": {"latest_update_step": step}},
        }


def _check_same_settings(checkpoint: Mapping[str, Any], settings: TaskSettings) -> None:
    stored = checkpoint["settings"]
    if stored["task"] == settings.task:
        stored = validate(type(settings), stored, file=settings.out / LAST_CHECKPOINT).model_dump()
    before, now = dict(dotted(stored)), dict(dotted(settings.model_dump()))
    keys = before.keys() | now.keys()
    if checkpoint["format_version"] < CHECKPOINT_VERSION:
        keys -= {key for key in before.keys() ^ now.keys() if key.startswith("data.")}  # Corpora had other keys.
    if not settings.scheduler.follows_length:
        keys -= LENGTH_KEYS
    for key in ["task", *sorted(keys)]:
        if before.get(key) != now.get(key):
            raise ConfigError(
                f"{settings.out}: was started with {key}={before.get(key)}, not {now.get(key)}; repeat its settings "
                f"to resume it, or choose another out= (init_from={settings.out} starts from its weights)"
            )


def check_unused(folder: Path) -> None:
    """For a new run. One that was killed before it saved anything has left nothing to lose."""
    if (folder / BEST_OF_RUN).exists() or (folder / CONFIG_FILE).exists():
        raise OutputError(f"{folder}: holds weights but no {LAST_CHECKPOINT} to resume from; choose another out=")
    ours = (folder / SETTINGS_FILE).is_file() and (folder / SETTINGS_FILE).read_bytes().startswith(b"format_version:")
    for name in (SETTINGS_FILE, METRICS_FILE):
        if (folder / name).exists() and not ours:
            raise OutputError(f"{folder}: holds a {name} that is not a run's; choose another out=")


def loggers(folder: Path, last_step: int, writes: bool) -> list[Logger]:
    """For `metrics.csv` and `tensorboard/`. What earlier jobs logged after `last_step` was lost with its steps."""
    table, earlier = CSVLogger(folder, name="", version=""), folder / METRICS_FILE
    if writes and earlier.exists():  # Lightning begins the file anew.
        reader = csv.DictReader(read_text(earlier).splitlines())
        if reader.fieldnames and "step" not in reader.fieldnames:
            raise InputError(f"{earlier}: is not as the run wrote it, with commas and a column 'step'; move it away")
        whole = [row for row in reader if None not in (*row, *row.values())]  # A killed job may leave half a row.
        rows = [row for row in whole if row["step"].isdigit() and int(row["step"]) <= last_step]
        table.experiment.metrics += rows
        table.save()
    return [table, TensorBoardLogger(folder, "tensorboard", "", default_hp_metric=False, purge_step=last_step + 1)]


@contextmanager
def run_lock(folder: Path, settings: Mapping[str, Any]) -> Iterator[None]:
    """Keeps other runs out of the folder, and records the settings in it."""
    lock = FileLock(folder / LOCK_FILE, timeout=0)
    with writing_to(folder):
        try:
            lock.acquire()
        except Timeout as error:
            raise OutputError(f"{folder}: another run is training in it; stop that, or choose another out=") from error
    try:
        text = yaml.safe_dump({"format_version": SETTINGS_VERSION, **settings}, sort_keys=False, allow_unicode=True)
        with atomic_path(folder / SETTINGS_FILE) as scratch:
            scratch.write_text(text, encoding="utf-8")
        yield
    finally:
        lock.release()


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 was not a Lightning checkpoint. Its EMA is a list, which `match_to_task` names."""
    settings, state, weights = old["settings"], old["standing"], old["weights"]
    state |= {"lr_reductions": state.pop("cuts"), "validated_step": state["step"] or -1}
    if settings["task"] == "lipsplit.training.starter.StarterTask":
        settings["task"] = "lipsplit.training.separator.SeparatorTask"
        settings |= {"loss": {"_target_": "lipsplit.losses.log_error.LogErrorLoss"}, "score": "snr"}
        weights["weights"] = torch.zeros(0)
    if settings["task"].startswith("lipsplit.training."):
        settings["task"] = settings["task"].replace("training.", "training.tasks.", 1)
    for ignored in ("enable_checkpointing", "use_distributed_sampler"):
        settings["trainer"].pop(ignored, None)
    if settings["data"].get("reader", "").startswith("lipsplit."):
        del settings["data"]["reader"]
    if settings["optimizer"]["_target_"] == "lipsplit.training.muon.Muon":
        for matrix in (entry for entry in old["optimizer"]["state"].values() if "momentum" in entry):
            matrix["momentum_buffer"] = matrix.pop("momentum")
    return old | {
        "pytorch-lightning_version": "2.6.0",
        "global_step": state["step"],
        "run_state": state,
        "state_dict": weights,
        "optimizer_states": [old["optimizer"]],
        "lr_schedulers": [],
        "callbacks": {},
        **({"MixedPrecision": old["precision"]} if old["precision"] else {}),
    }
