"""Running a task under Lightning's `Trainer`, from step 0 or from its folder's checkpoint."""

import logging
import math
import os
import signal
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from hydra.errors import InstantiationException
from lightning_fabric.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig
from pytorch_lightning.callbacks import Timer
from pytorch_lightning.loggers import CSVLogger, TensorBoardLogger
from pytorch_lightning.plugins import TorchCheckpointIO

from lipsplit.checkpoints import BEST_OF_RUN
from lipsplit.data.corpora import corpus_keys
from lipsplit.devices import choose_device, device_fault
from lipsplit.errors import ConfigError, InputError, ModelError
from lipsplit.files import atomic_path, check_writable
from lipsplit.models.registry import check_imports, import_class
from lipsplit.progress import Progress
from lipsplit.settings import dotted, validate
from lipsplit.training import run_folder
from lipsplit.training.callbacks import EMA, BestWeights, LastCheckpoint, Report
from lipsplit.training.schedule import RunState
from lipsplit.training.settings import TaskSettings, resolved
from lipsplit.training.task import Task, build

# Lightning's advice that does not apply to these tasks, and torch's notes for libraries.
IRRELEVANT_WARNINGS = (
    "does not have many workers",
    "in eval mode at the start",
    "smaller than the logging interval",
    "exists and is not empty",
    "GPU available but not used",
    "LeafSpec",
    "mismatched key_padding",
)

log = logging.getLogger(__name__)


class RunCheckpointIO(TorchCheckpointIO):
    """Writes checkpoints atomically, and hands Lightning the one that has been read and checked already."""

    resumed: dict[str, Any]

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_path(Path(path)) as scratch, scratch.open("wb") as file:
            torch.save(checkpoint | {"format_version": run_folder.CHECKPOINT_VERSION}, file)

    def load_checkpoint(self, *_: Any, **__: Any) -> dict[str, Any]:
        return vars(self).pop("resumed")


def train(config: DictConfig, progress: Progress, started: float | None = None) -> Task:
    """Trains `config.task`. `trainer.max_time` counts from `started`, a time of `time.monotonic`."""
    started = started or time.monotonic()
    task_class: type[Task] = import_class(config.task)
    settings = validate(task_class.schema, resolved(config))
    if task_class.__module__.startswith("lipsplit."):
        _check_all_used(settings, config)
    check_writable(settings.out)
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", f".*({'|'.join(IRRELEVANT_WARNINGS)})")
    torch.backends.cuda.matmul.allow_tf32 = settings.tf32

    if checkpoint := run_folder.read_last_checkpoint(settings.out):
        run_folder.check_same_settings(checkpoint, settings)
        named = [value for key, value in dotted(settings.model) if key.endswith("_target_")]
        if checkpoint["model"] != settings.model:
            check_imports(checkpoint["model"], [*named, *settings.allow_imports])
    else:
        run_folder.check_unused(settings.out)
    state = RunState(**checkpoint["run_state"]) if checkpoint else RunState()
    trainer, saver, files = _trainer(settings, config, started)
    if not trainer.is_global_zero:
        logging.getLogger("lipsplit").setLevel(logging.ERROR)

    pl.seed_everything(settings.seed, verbose=False)
    task = task_class(config, progress, checkpoint and checkpoint["model"])
    task.state, ended = state, False
    if checkpoint:
        _check_same_data(checkpoint, task)
        if checkpoint["format_version"] == 1:
            run_folder.upgrade_weights(checkpoint, task)
        callbacks = [checkpoint["callbacks"].get(stopper.state_key, {}) for stopper in trainer.early_stopping_callbacks]
        ended = any(saved.get("stopping_reason") for saved in callbacks)
        files.resumed = checkpoint
    # A job that was ended just before or during a validation has left it to this one.
    due = (task.finished or task.schedule.validates_at(state.step)) if state.step else settings.validate_first
    saver.validate_at_start = due and state.validated_step < state.step
    if (ended or task.finished) and not saver.validate_at_start:
        log.info("%s has finished already", settings.out)
    else:
        if saver.validate_at_start:
            trainer.num_sanity_val_steps = math.inf
        path = checkpoint and settings.out / run_folder.LAST_CHECKPOINT
        del checkpoint
        _fit(trainer, task, path)
        ended = any(stopper.stopping_reason.value for stopper in trainer.early_stopping_callbacks)
    if not config.trainer.fast_dev_run:
        _conclude(task, ended)
    return task


def _trainer(
    settings: TaskSettings, config: DictConfig, started: float
) -> tuple[pl.Trainer, LastCheckpoint, RunCheckpointIO]:
    try:
        given = dict(settings.trainer) | build(config.trainer)
        seconds = Timer(given["max_time"]).time_remaining()
        saver, files = LastCheckpoint(started + (math.inf if seconds is None else seconds)), RunCheckpointIO()
        averaging = [EMA(settings.average_decay)] if settings.average_decay else []
        accelerator = _accelerator() if given["accelerator"] == "auto" else given["accelerator"]
        if accelerator == "cpu":
            # Lightning makes torch ask NVML, and torch's optimisers would then start CUDA on a driver that is too old.
            os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
        ours = {
            "accelerator": accelerator,
            "callbacks": [BestWeights(), *averaging, *_listed(given["callbacks"]), Report(), saver],
            "logger": _listed(given["logger"]),
            "plugins": [files, *_listed(given.get("plugins"))],
            "max_epochs": settings.trainer.max_epochs,
            "max_steps": settings.trainer.max_steps,
            "max_time": None,
            # The task counts these over all ranks, and validates every so many steps, across epochs.
            "limit_train_batches": None,
            "limit_val_batches": None,
            "val_check_interval": None,
            "check_val_every_n_epoch": None,
        }
        return pl.Trainer(**{"default_root_dir": settings.out} | given | ours), saver, files
    except (TypeError, ValueError, InstantiationException, MisconfigurationException) as error:
        raise ConfigError(f"trainer: {error}") from error


def _fit(trainer: pl.Trainer, task: Task, checkpoint: Any) -> None:
    settings, step, out = task.settings, task.state.step, task.settings.out
    origin = f" from {settings.init_from}" if settings.init_from else ""
    log.info(
        "%s, in %s",
        f"Resuming {settings.run_name} at step {step}" if checkpoint else f"Training {settings.run_name}{origin}",
        out,
    )
    trained = sum(parameter.numel() for parameter in task.parameters() if parameter.requires_grad)
    log.info(
        "%s with %s trained parameters; %s items to train on and %s to validate on; %s steps an epoch",
        task.description.get("architecture") or task.description["_target_"],
        *(f"{count:,}" for count in (trained, *task.sizes, task.schedule.steps_per_epoch)),
    )
    with ExitStack() as stack:
        if not task.config.trainer.fast_dev_run:
            trainer.val_check_interval = task.schedule.steps_per_validation * trainer.accumulate_grad_batches
            if trainer.is_global_zero:
                stack.enter_context(run_folder.run_lock(out, resolved(task.config)))
            for logger in trainer.loggers:
                logger.log_hyperparams(resolved(task.config))
            if settings.trainer.logger is not False:
                trainer.loggers += _own_loggers(out, step if checkpoint else -1, trainer.is_global_zero)
        try:
            trainer.fit(task, ckpt_path=checkpoint)
        except SystemExit as stop:
            log.error("interrupted at step %d; the same command carries on from the last save", task.state.step)
            # Lightning exits with 1 on Ctrl-C, and with no code on a SIGTERM that comes before our handler is set.
            codes: dict[Any, int] = {1: 128 + signal.SIGINT, None: 128 + signal.SIGTERM}
            raise SystemExit(codes.get(stop.code, stop.code)) from stop


def _own_loggers(out: Path, last_step: int, writes: bool) -> list[Any]:
    """`metrics.csv` and `tensorboard/`, which carry on from `last_step`."""
    table = CSVLogger(out, name="", version="")
    if writes:
        earlier = run_folder.read_metrics(out, last_step)  # Lightning begins the file anew.
        table.experiment.metrics += earlier
        table.save()
    return [table, TensorBoardLogger(out, "tensorboard", "", default_hp_metric=False, purge_step=last_step + 1)]


def _accelerator() -> str:
    """Lightning's own choice would take a GPU that the installed torch cannot run."""
    if torch.backends.mps.is_available() and not device_fault("mps"):
        return "mps"
    # Each further rank tries its own GPU, since trying one takes some of its memory for good.
    if index := int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID", 0)) % (
        torch.cuda.device_count() or 1
    ):
        return "cpu" if device_fault(f"cuda:{index}") else "cuda"
    return choose_device().type


def _listed(objects: Any) -> list[Any]:
    """Callbacks, loggers and plugins may be given alone, as a list, or by name."""
    if isinstance(objects, dict):
        objects = list(objects.values())
    return [x for x in (objects if isinstance(objects, list) else [objects]) if x not in (None, True, False)]


def _check_all_used(settings: TaskSettings, config: DictConfig) -> None:
    """For our own tasks. What a user's task or reader makes of further keys is not known."""
    unused = set(settings.model_extra or {})
    if "reader" not in config.data:
        unused |= {
            f"data.{key}"
            for key in set(settings.data.model_extra or {}) - corpus_keys(config.data) - {"corpus", "how_to_get"}
        }
    if unused:
        raise ConfigError(f"{min(unused)} is not a setting of this experiment")


def _check_same_data(checkpoint: dict[str, Any], task: Task) -> None:
    if checkpoint["sizes"] != task.sizes:
        raise InputError(
            "{}: was started with {} training and {} validation items, and the data now has {} and {}; "
            "restore it, or choose another out=".format(task.settings.out, *checkpoint["sizes"], *task.sizes)
        )


def _conclude(task: Task, stopped_early: bool) -> None:
    state, out = task.state, task.settings.out
    if state.best_score > -math.inf:
        best = f"{task.score} {state.best_score:.3f} at step {state.best_step}"
        log.info("The best weights, with %s, are in %s", best, out / BEST_OF_RUN)
    elif task.finished or stopped_early:
        raise ModelError(f"{out}: no validation gave a finite {task.score}, so there are no best weights")
    if stopped_early:
        log.info("EarlyStopping ended the run at step %d; without that callback it carries on", state.step)
    elif not task.finished:
        log.info("Stopped at step %d; the same command carries on", state.step)
