"""One sitting of a run: from its settings and its saved state to the end, or to an interruption."""

import logging
import math
import os
import signal
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from hydra.errors import InstantiationException
from hydra.utils import get_class, instantiate
from lightning_fabric.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig, OmegaConf

from lipsplit.checkpoints.folder import BEST_OF_RUN
from lipsplit.errors import ConfigError, ModelError
from lipsplit.files import check_writable
from lipsplit.progress import Progress
from lipsplit.training.loop import Loop
from lipsplit.training.plan import PLANNED
from lipsplit.training.run_folder import check_unused, occupying, read_state

# The least and the most of each number, where an experiment has it. Whole numbers stand for whole numbers.
RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**32 - 1),
    "average_decay": (0.0, 0.99999),
    "save_every_minutes": (0.0, math.inf),
    "data.batch_size": (1, math.inf),
    "data.workers": (0, 1024),
    "data.most_clips": (4, math.inf),
    "data.piece_seconds": (0.2, 600),
    "data.spread_db": (0.0, 100),
    "data.passes": (1, math.inf),
    "data.validation_passes": (1, math.inf),
    "data.validation_share": (0.0, 0.9),
    "data.segment_seconds": (0.1, 600),
    "data.degrade_probability": (0.0, 1),
    "optimizer.lr": (0.0, math.inf),
    "scheduler.warmup_steps": (0, math.inf),
    "scheduler.warmup_share": (0.0, 0.99),
    "scheduler.decay_share": (0.01, 1),
    "scheduler.patience": (0, math.inf),
    "scheduler.budget_minutes": (0.0001, math.inf),
    "scheduler.factor": (0.0, 1),
    "trainer.accumulate_grad_batches": (1, math.inf),
    "trainer.log_every_n_steps": (1, math.inf),
}
MAY_BE_NULL = {"data.most_clips", "scheduler.patience", "scheduler.budget_minutes"}
# Lightning's advice on workers and evaluation mode does not apply, and torch's notes are for libraries.
NOISE = ".*(does not have many workers|LeafSpec|in eval mode at the start|mismatched key_padding).*"

log = logging.getLogger(__name__)


def train(config: DictConfig, progress: Progress) -> Loop:
    _check_numbers(config)
    config.data.workers = min(config.data.workers, os.cpu_count() or 1)
    out = Path(config.out).expanduser()
    check_writable(out)
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", NOISE)
    torch.backends.cuda.matmul.allow_tf32 = config.tf32
    trainer = _trainer(config, out)
    if not trainer.is_global_zero:
        logging.getLogger("lipsplit").setLevel(logging.ERROR)
    if (state := read_state(config)) is None:
        check_unused(out)
    pl.seed_everything(config.seed, verbose=False)
    loop = Loop(get_class(config.task)(config, progress, state and state["model"]), state, progress)
    del state
    if loop.finished:
        log.info("%s has finished already", out)
    else:
        _announce(loop)
        trainer.num_sanity_val_steps = math.inf if config.validate_first and not loop.standing.step else 0
        with occupying(config) if trainer.is_global_zero and not config.trainer.fast_dev_run else nullcontext():
            try:
                trainer.fit(loop)
            except SystemExit as stop:
                # Lightning takes SIGTERM for success, after which a script would go on with a half-trained model.
                log.error("interrupted at step %d; the same command carries on from the last save", loop.standing.step)
                raise SystemExit(128 + (signal.SIGTERM if trainer.received_sigterm else signal.SIGINT)) from stop
            finally:
                if loop.writer:
                    loop.writer.close()
    _conclude(loop)
    return loop


def _trainer(config: DictConfig, out: Path) -> pl.Trainer:
    ours: dict[str, Any] = {
        "default_root_dir": out,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "logger": False,
        "num_sanity_val_steps": 0,
        "reload_dataloaders_every_n_epochs": 1,
        "use_distributed_sampler": False,
    }
    try:
        arguments: dict[str, Any] = instantiate(config.trainer, _convert_="all")
        return pl.Trainer(
            **{name: value for name, value in (arguments | ours).items() if name not in PLANNED}, max_epochs=-1
        )
    except (TypeError, ValueError, InstantiationException, MisconfigurationException) as error:
        raise ConfigError(f"trainer: {error}") from error


def _announce(loop: Loop) -> None:
    config, (training, validation) = loop.config, loop.sizes
    trained = sum(parameter.numel() for parameter in loop.parameters() if parameter.requires_grad)
    start = f"Resuming {config.run_name} at step {loop.standing.step}" if loop.state else f"Training {config.run_name}"
    origin = f" from {config.init_from}" if config.init_from and not loop.state else ""
    log.info("%s%s, in %s", start, origin, loop.out)
    log.info(
        "%s with %s trained parameters; %s items to train on and %s to validate on; %s steps an epoch",
        loop.task.description["architecture"],
        *(f"{count:,}" for count in (trained, training, validation, loop.plan.steps_per_epoch)),
    )


def _conclude(loop: Loop) -> None:
    standing, score = loop.standing, loop.task.score
    if loop.config.trainer.fast_dev_run:
        return
    if standing.best_score > -math.inf:
        best = f"{score} {standing.best_score:.3f} at step {standing.best_step}"
        log.info("The best weights, with %s, are in %s", best, loop.out / BEST_OF_RUN)
    elif loop.finished:
        raise ModelError(f"{loop.out}: no validation gave a finite {score}, so there are no best weights")
    if not loop.finished:
        log.info("Stopped at step %d; the same command carries on", standing.step)


def _check_numbers(config: DictConfig) -> None:
    for key, (least, most) in RANGES.items():
        value, whole = OmegaConf.select(config, key, default=least), isinstance(least, int)
        if value is None and key in MAY_BE_NULL:
            continue
        if type(value) not in ((int,) if whole else (int, float)) or not least <= value <= most:
            bounds = f"from {least} " + ("up" if most == math.inf else f"to {most}")
            raise ConfigError(f"{key} must be a {'whole ' * whole}number {bounds}, not {value}")
