"""The Lightning callbacks of every run."""

import logging
import math
import signal
import threading
import time
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint, WeightAveraging
from torch import Tensor

from lipsplit.training.provenance import write_best
from lipsplit.training.run_folder import LAST_CHECKPOINT

log = logging.getLogger(__name__)


class EMA(WeightAveraging):
    """An exponential moving average of the weights, with bias correction, so that it forgets those of step 0."""

    def __init__(self, decay: float) -> None:
        def update(averages: list[Tensor], weights: list[Tensor], steps: Tensor) -> None:
            torch._foreach_lerp_(averages, weights, (1 - decay) / (1 - decay ** (int(steps) + 1)))

        super().__init__(use_buffers=False, multi_avg_fn=update)

    def setup(self, trainer: pl.Trainer, task: pl.LightningModule, stage: str) -> None:
        # Lightning copies the whole module, and a task also holds its corpus and the networks of its losses.
        weights_only = pl.LightningModule()
        vars(weights_only).update({name: vars(task)[name] for name in vars(weights_only)})
        super().setup(trainer, weights_only, stage)


class BestWeights(pl.Callback):
    """Writes `best/`, which is safetensors and not a checkpoint. It must come before any `WeightAveraging`."""

    def on_validation_epoch_end(self, trainer: pl.Trainer, task: Any) -> None:
        if trainer.sanity_checking:
            return
        score, state = task.summary[task.score], task.state
        if math.isfinite(score) and score >= state.best_score:
            state.best_score, state.best_step = score, state.step
            if trainer.is_global_zero and not task.settings.trainer.fast_dev_run:
                validation = {name: value for name, value in task.summary.items() if math.isfinite(value)}
                provenance = {"step": state.step, "score": score, "validation": validation} | task.provenance
                write_best(task.settings.out, task.role, task.description, task.model, provenance)


class Report(pl.Callback):
    """Moves the progress bar, and prints a line for each validation with how long training waited for data."""

    def on_fit_start(self, *_: Any) -> None:
        self.batches, self.waiting = 0, 0.0
        self.started = self.batch_ended = time.monotonic()

    def on_train_start(self, *_: Any) -> None:
        self.on_fit_start()

    def on_train_batch_start(self, trainer: pl.Trainer, task: Any, *_: Any) -> None:
        self.waiting += task.batch_arrived - self.batch_ended

    def on_train_batch_end(self, trainer: pl.Trainer, task: Any, *_: Any) -> None:
        task.progress("Training", task.schedule.fraction_done(task.state), 1)
        # The task reads each step's gradient norm, so a GPU has done its work by now.
        self.batches, self.batch_ended = self.batches + 1, time.monotonic()

    def on_validation_end(self, trainer: pl.Trainer, task: Any) -> None:
        if trainer.sanity_checking:
            return
        state, seconds = task.state, self.batch_ended - self.started
        line = ", ".join(f"{name} {value:.3f}" for name, value in task.summary.items())
        if task.summary[task.score] == state.best_score > -math.inf:
            line += " (best)"
        if state.skipped_steps:
            line += f"; {state.skipped_steps} steps skipped as not finite"
        if self.batches:
            line += f"; {1000 * seconds / self.batches:,.0f} ms a batch"
            line += f", {self.waiting / seconds:.1%} of it waiting for data"
        log.info("Step %d, epoch %.4g: %s", state.step, state.step / task.schedule.steps_per_epoch, line)
        self.on_fit_start()


class LastCheckpoint(Checkpoint):
    """Saves `last.ckpt` after each validation, on a timer and on SIGTERM, and ends the job at its `deadline`.

    Lightning's `ModelCheckpoint`, `Timer` and SIGTERM handler act after any batch, also in the middle of an
    accumulation, from where no run resumes exactly. This waits for the end of the optimiser step.
    """

    def __init__(self, deadline: float) -> None:
        self.deadline, self.terminated, self.saved_at = deadline, False, time.monotonic()

    def on_fit_start(self, trainer: pl.Trainer, task: Any) -> None:
        if task.validation_due:
            trainer.num_sanity_val_steps = math.inf
        if not trainer.ckpt_path:
            self._save(trainer, task)  # Best weights with no checkpoint beside them can then only be someone else's.

    def on_sanity_check_start(self, trainer: pl.Trainer, task: Any) -> None:
        self.on_train_start(trainer, task)
        if task.validation_due:
            trainer.validating = True  # Loggers and callbacks then take it for the whole validation that it is.
            trainer.should_stop = task.finished

    def on_train_start(self, trainer: pl.Trainer, task: Any) -> None:
        # Lightning's handler, which this replaces until the fit ends, talks to the other ranks from inside the signal.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))

    def on_train_batch_end(self, trainer: pl.Trainer, task: Any, _: Any, __: Any, number: int) -> None:
        if (number + 1) % trainer.accumulate_grad_batches:
            return
        now = time.monotonic()
        due = now - self.saved_at >= 60 * task.settings.save_every_minutes
        terminated, due, out_of_time = _on_any_rank(task, self.terminated, due, now >= self.deadline)
        trainer.should_stop |= out_of_time
        # Steps that were not finite may have spoilt the running statistics of a norm.
        if (due or terminated) and not task.state.skipped_in_a_row:
            self._save(trainer, task)
        if terminated:
            _exit(trainer)

    def on_validation_batch_end(self, trainer: pl.Trainer, task: Any, *_: Any) -> None:
        if any(_on_any_rank(task, self.terminated)):
            for callback in trainer.callbacks:  # type: ignore[attr-defined]
                if isinstance(callback, WeightAveraging):
                    callback.on_validation_epoch_end(trainer, task)  # Puts the trained weights back.
            self._save(trainer, task)
            _exit(trainer)

    def on_validation_end(self, trainer: pl.Trainer, task: Any) -> None:
        if not trainer.sanity_checking:
            stoppers = trainer.early_stopping_callbacks
            task.state.stopped_early = trainer.should_stop and any(stop.stopping_reason.value for stop in stoppers)
            self._save(trainer, task)

    def _save(self, trainer: pl.Trainer, task: Any) -> None:
        if not task.settings.trainer.fast_dev_run:
            trainer.save_checkpoint(task.settings.out / LAST_CHECKPOINT, weights_only=False)
        self.saved_at = time.monotonic()


def _on_any_rank(task: pl.LightningModule, *flags: bool) -> list[bool]:
    counts = task.trainer.strategy.reduce(torch.tensor(flags, dtype=torch.float32, device=task.device), reduce_op="sum")
    return (counts > 0).tolist()


def _exit(trainer: pl.Trainer) -> None:
    """Not as a success, after which a script would go on with a half-trained model.

    Only the first rank says so, as Lightning kills it when another fails.
    """
    raise SystemExit(128 + signal.SIGTERM if trainer.is_global_zero else 0)
