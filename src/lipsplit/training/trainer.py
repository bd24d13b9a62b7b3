"""Running a task under Lightning's `Trainer`, from step 0 or from its folder's checkpoint."""

import logging
import math
import os
import signal
import time
import warnings
from contextlib import nullcontext
from typing import Any

import pytorch_lightning as pl
import torch
from hydra.errors import InstantiationException
from lightning_fabric.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig
from pytorch_lightning.callbacks import Timer

from lipsplit.checkpoints import BEST_OF_RUN
from lipsplit.devices import choose_device, device_fault
from lipsplit.errors import ConfigError
from lipsplit.files import check_writable
from lipsplit.models.registry import import_class
from lipsplit.progress import Progress
from lipsplit.training import run_folder
from lipsplit.training.callbacks import EMA, BestWeights, LastCheckpoint, Report
from lipsplit.training.provenance import provenance_of
from lipsplit.training.schedule import Diverged, RunState
from lipsplit.training.settings import TaskSettings, read_settings, resolved
from lipsplit.training.task import Task, build

# Lightning's advice that does not apply to these tasks, and torch's notes for libraries.
IRRELEVANT_WARNINGS = (
    "does not have many workers|in eval mode at the start|smaller than the logging interval|exists and is not empty"
    "|GPU available but not used|LeafSpec|mismatched key_padding"
)
# The task's `Schedule` applies these, since it counts the batches of all ranks, and validates across epochs.
SCHEDULED = ("limit_train_batches", "limit_val_batches", "val_check_interval", "check_val_every_n_epoch")

log = logging.getLogger(__name__)


def train(config: DictConfig, progress: Progress, started: float | None = None) -> Task:
    """Trains `config.task`. `trainer.max_time` counts from `started`, a time of `time.monotonic`."""
    task_class: type[Task] = import_class(config.task)
    settings = read_settings(task_class.schema, config, strict=task_class.__module__.startswith("lipsplit."))
    check_writable(settings.out)
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", f".*({IRRELEVANT_WARNINGS})")
    torch.backends.cuda.matmul.allow_tf32 = settings.tf32

    checkpoint = run_folder.read_last_checkpoint(settings)
    trainer = _trainer(settings, config, started or time.monotonic(), checkpoint)
    if not trainer.is_global_zero:
        logging.getLogger("lipsplit").setLevel(logging.ERROR)
    pl.seed_everything(settings.seed, verbose=False)
    task = task_class(config, progress, checkpoint.get("model"))
    if checkpoint:
        run_folder.match_to_task(checkpoint, task)
        task.state = RunState(**checkpoint["run_state"])
        task.state.stopped_early &= bool(trainer.early_stopping_callbacks)
    if task.finished and not task.validation_due:
        log.info("%s has finished already", settings.out)
    else:
        if trainer.is_global_zero and not settings.trainer.fast_dev_run:
            task.provenance = checkpoint.get("provenance") or _provenance(task)
        _fit(trainer, task, resuming=bool(checkpoint))
    _conclude(task)
    return task


def _trainer(settings: TaskSettings, config: DictConfig, started: float, checkpoint: dict[str, Any]) -> pl.Trainer:
    try:
        given = {"default_root_dir": settings.out} | dict(settings.trainer) | build(config.trainer)
        seconds = Timer(given.pop("max_time")).time_remaining()
        saver = LastCheckpoint(deadline=math.inf if seconds is None else started + seconds)
        averaging = [EMA(settings.average_decay)] if settings.average_decay else []
        ours = {
            "accelerator": _accelerator(given["accelerator"]),
            "callbacks": [BestWeights(), *averaging, *_listed(given["callbacks"]), Report(), saver],
            "logger": _listed(given["logger"]),
            "plugins": [run_folder.RunCheckpointIO(checkpoint), *_listed(given.get("plugins"))],
            "max_epochs": settings.trainer.max_epochs,
            "max_steps": settings.trainer.max_steps,
        }
        return pl.Trainer(**given | ours | dict.fromkeys(SCHEDULED))
    except (TypeError, ValueError, InstantiationException, MisconfigurationException) as error:
        raise ConfigError(f"trainer: {error}") from error


def _fit(trainer: pl.Trainer, task: Task, resuming: bool) -> None:
    settings, out = task.settings, task.settings.out
    if resuming:
        log.info("Resuming %s at step %d, in %s", settings.run_name, task.state.step, out)
    else:
        log.info(
            "Training %s%s, in %s", settings.run_name, f" from {settings.init_from}" if settings.init_from else "", out
        )
    trained = sum(parameter.numel() for parameter in task.parameters() if parameter.requires_grad)
    log.info(
        "%s with %s trained parameters; %s items to train on and %s to validate on; %s steps an epoch",
        task.description.get("architecture") or task.description["_target_"],
        *(f"{count:,}" for count in (trained, *task.sizes, task.schedule.steps_per_epoch)),
    )
    with (
        run_folder.run_lock(out, resolved(task.config))
        if trainer.is_global_zero and not settings.trainer.fast_dev_run
        else nullcontext()
    ):
        if not settings.trainer.fast_dev_run:
            trainer.val_check_interval = task.schedule.steps_per_validation * trainer.accumulate_grad_batches
            for logger in trainer.loggers:
                logger.log_hyperparams(resolved(task.config))
            if settings.trainer.logger is not False:
                trainer.loggers += run_folder.loggers(out, task.state.step if resuming else -1, trainer.is_global_zero)
        try:
            trainer.fit(task, ckpt_path=out / run_folder.LAST_CHECKPOINT if resuming else None)
        except SystemExit as stop:
            log.error("interrupted at step %d; the same command carries on from the last save", task.state.step)
            # Lightning exits with 1 on Ctrl-C, and with no code on a SIGTERM that comes before our handler is set.
            codes: dict[Any, int] = {1: 128 + signal.SIGINT, None: 128 + signal.SIGTERM}
            raise SystemExit(codes.get(stop.code, stop.code)) from stop


def _provenance(task: Task) -> dict[str, Any]:
    if not (sources := list(task.trained_on)):
        log.warning("the task does not say what it trains on (`trained_on`), so scoring cannot leave that data out")
    parent, task.parent = task.parent, None  # Its tensors are needed no more.
    return provenance_of(task.settings, sources, parent, task.progress)


def _accelerator(name: Any) -> Any:
    """Lightning's own `auto` would take a GPU that the installed torch cannot run."""
    if name == "auto":
        # Each further rank tries its own GPU, since trying one takes some of its memory for good.
        rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID", "0"))
        if index := rank % (torch.cuda.device_count() or 1):
            name = "cpu" if device_fault(f"cuda:{index}") else "cuda"
        else:
            name = "mps" if torch.backends.mps.is_available() and not device_fault("mps") else choose_device().type
    if name == "cpu":
        # Lightning makes torch ask NVML, and torch's optimisers would then start CUDA on a driver that is too old.
        os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
    return name


def _listed(objects: Any) -> list[Any]:
    """Callbacks, loggers and plugins may be given alone, as a list, or by name."""
    if isinstance(objects, dict):
        objects = list(objects.values())
    return [x for x in (objects if isinstance(objects, list) else [objects]) if x not in (None, True, False)]


def _conclude(task: Task) -> None:
    state, out = task.state, task.settings.out
    if task.settings.trainer.fast_dev_run:
        return
    if state.best_score > -math.inf:
        best = f"{task.score} {state.best_score:.3f} at step {state.best_step}"
        log.info("The best weights, with %s, are in %s", best, out / BEST_OF_RUN)
    elif task.finished:
        raise Diverged(f"{out}: no validation gave a finite {task.score}, so there are no best weights")
    if state.stopped_early:
        log.info("EarlyStopping ended the run at step %d; without that callback it carries on", state.step)
    elif not task.finished:
        log.info("Stopped at step %d; the same command carries on", state.step)
