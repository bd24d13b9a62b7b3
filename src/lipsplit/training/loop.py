"""The Lightning module that trains any task, so that a resumed or distributed run equals a plain one."""

import logging
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
import torch.distributed as distributed
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from torch import Tensor
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from lipsplit.checkpoints.folder import BEST_OF_RUN, write_checkpoint
from lipsplit.data.preparation import ErrorsAsValues, unchanged
from lipsplit.errors import ConfigError, InputError, LipsplitError, ModelError
from lipsplit.progress import Progress
from lipsplit.training.averaging import AveragedWeights
from lipsplit.training.batches import Batches, Pick, TrainingPicks
from lipsplit.training.pace import Pace
from lipsplit.training.plan import Plan, batches_of
from lipsplit.training.run_folder import CURVES, write_state
from lipsplit.training.schedule import Schedule, Standing
from lipsplit.training.task import Rows, Task

ILLUSTRATED_BATCHES = 3

log = logging.getLogger(__name__)


class Loop(pl.LightningModule):
    """`standing` counts the run's steps. Lightning's own counters begin at 0 in every sitting."""

    def __init__(self, task: Task, state: Mapping[str, Any] | None, progress: Progress) -> None:
        super().__init__()
        self.task, self.config, self.state, self.progress = task.train(), task.config, state, progress
        self.out = Path(self.config.out).expanduser()
        batches = task.training_batches
        self.plan = Plan.read(
            self.config.trainer, max(batches.items * batches.passes // self.config.data.batch_size, 1)
        )
        self.schedule = Schedule(self.plan.steps, **self.config.scheduler)
        self.standing = Standing(**state["standing"]) if state else Standing()
        if self.config.compile:
            if task.role != "separator":
                raise ConfigError(f"compile=true is for separators, and this experiment trains a {task.role}")
            task.model.compile()
        self.sizes = [batches.items, task.validation_batches.items]
        self.writer: SummaryWriter | None = None
        if state:
            if state["sizes"] != self.sizes:
                raise InputError(
                    f"{self.out}: was started with {state['sizes'][0]} training and {state['sizes'][1]} validation "
                    f"items, and the data now has {self.sizes[0]} and {self.sizes[1]}; restore it, "
                    "or choose another out="
                )
            task.load_state_dict(state["weights"] | task.critics.state_dict(prefix="critics."))

    @property
    def finished(self) -> bool:
        return self.schedule.share_done(self.standing) >= 1

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Biases, norms and the temperature take no weight decay.
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups = [
            {"params": [parameter for parameter in trained if parameter.ndim > 1]},
            {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
        ]
        try:
            self.optimizer = instantiate(self.config.optimizer, _partial_=True, _convert_="all")(groups)
        except (InstantiationException, TypeError, ValueError) as error:
            raise ConfigError(f"optimizer: cannot be built ({str(error).splitlines()[0]})") from error
        self.full_rates = [group["lr"] for group in self.optimizer.param_groups]
        return self.optimizer

    def on_fit_start(self) -> None:
        self.task.prepare(self.device, self.global_rank, self.trainer.world_size, self.progress)
        self.trainer.strategy.barrier()
        self.averaged = AveragedWeights(self.task.model, self.config.average_decay)
        if self.state:
            self.optimizer.load_state_dict(self.state["optimizer"])
            self.trainer.precision_plugin.load_state_dict(self.state["precision"])
            self.averaged.kept = [tensor.to(self.device) for tensor in self.state["averaged"]]
        self.writes = self.trainer.is_global_zero and not self.config.trainer.fast_dev_run
        if self.writes:
            # What an earlier sitting logged after its last save is dropped from the curves.
            self.writer = SummaryWriter(self.out / CURVES, purge_step=self.standing.step + 1)
        self.saved_at = time.monotonic()
        if not self.state:
            self._save()  # Best weights with no state beside them can then only be someone else's.
        self.state, self.recent, self.clock = None, list[dict[str, Tensor]](), time.monotonic()

    def train_dataloader(self) -> DataLoader:
        size, ranks = self.config.data.batch_size, self.trainer.world_size
        if size % ranks:
            raise ConfigError(f"data.batch_size counts all devices' items, and {size} cannot be shared among {ranks}")
        self.stretch, accumulation = self.plan.stretch_from(self.standing.step), self.trainer.accumulate_grad_batches
        batches, per_epoch = self.task.training_batches, self.plan.steps_per_epoch
        picks = TrainingPicks(
            batches, self.config.seed, self.stretch, per_epoch, accumulation, size, self.global_rank, ranks
        )
        return self._loader(batches, picks)

    def val_dataloader(self) -> DataLoader:
        batches, ranks = self.task.validation_batches, self.trainer.world_size
        picks = batches.validation_picks(self.config.data.batch_size)
        picks = picks[: batches_of(self.config.trainer, "limit_val_batches", len(picks))]
        # Every rank must take as many steps. Empty batches see to that, where repeated ones would count twice.
        picks += [[]] * (-len(picks) % ranks)
        return self._loader(batches, picks[self.global_rank :: ranks])

    def on_before_batch_transfer(self, batch: Any, _: int) -> Any:
        if isinstance(batch, LipsplitError):
            raise batch
        return batch

    def on_train_epoch_start(self) -> None:
        self.pace = Pace()

    def on_train_batch_start(self, *_: Any) -> None:
        self.pace.batch_arrived()

    def training_step(self, batch: Any, number: int) -> Tensor:
        # Dropout and the like then need no saved state.
        place = self.config.seed, self.standing.step, number % self.trainer.accumulate_grad_batches, self.global_rank
        seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        torch.manual_seed(seed)
        np.random.seed(seed)
        losses = self.task.losses(batch)
        self.recent.append({name: value.detach().float() for name, value in losses.items()})
        return losses["loss"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        standing, rate = self.standing, self.schedule.rate(self.standing)
        for group, full in zip(optimizer.param_groups, self.full_rates, strict=True):
            group["lr"] = full * rate
        # The gradients are already averaged over the ranks, so all of them skip or none does.
        norm = torch.nn.utils.get_total_norm([p.grad for p in self.parameters() if p.grad is not None])
        if norm.isfinite():
            standing.skipped_in_a_row = 0
            return
        optimizer.zero_grad()
        standing.skipped_steps, standing.skipped_in_a_row = standing.skipped_steps + 1, standing.skipped_in_a_row + 1
        if standing.skipped_in_a_row > self.config.max_skipped_steps:
            raise ModelError(
                f"{self.out}: the gradients of {standing.skipped_in_a_row} steps in a row were not finite, up to step "
                f"{standing.step + 1}; start again with a lower optimizer.lr, or with trainer.precision=32-true"
            )

    def on_train_batch_end(self, _: Any, __: Any, number: int) -> None:
        if (number + 1) % self.trainer.accumulate_grad_batches == 0:
            self._end_step()
        self.pace.batch_done()

    def _end_step(self) -> None:
        standing, now = self.standing, time.monotonic()
        standing.step, standing.seconds, self.clock = standing.step + 1, standing.seconds + now - self.clock, now
        if self.schedule.budget_minutes:
            standing.seconds = self.trainer.strategy.broadcast(standing.seconds)
        self.averaged.update(standing.step)
        self.progress("Training", self.schedule.share_done(standing), 1)
        self.trainer.should_stop |= self.finished
        validates_next = standing.step == self.stretch.stop or self.trainer.should_stop
        if standing.step % self.config.trainer.log_every_n_steps == 0 or validates_next:
            self._log_losses()
        # A state saved just before a validation would resume just after it.
        due = now - self.saved_at >= 60 * self.config.save_every_minutes or self.trainer.received_sigterm
        if due and not validates_next and not standing.skipped_in_a_row:
            self._save()

    def on_validation_start(self) -> None:
        self.rows: list[Rows] = []
        self.averaged.swap()

    def validation_step(self, batch: Any, number: int) -> None:
        if not len(batch):
            return
        # Compiling again, for evaluation mode and for each new length, would take longer than it saves.
        with torch.compiler.set_stance("force_eager") if self.config.compile else nullcontext():
            self.rows.append({name: values.cpu() for name, values in self.task.measure(batch).items()})
            if self.writer and number < ILLUSTRATED_BATCHES:
                self.task.illustrate(batch, self.writer, number, self.standing.step)

    def on_validation_epoch_end(self) -> None:
        standing, summary = self.standing, self.task.summarise(self._all_rows())
        score = summary[self.task.score]
        # Stopping in between must not bring a cut nearer.
        if standing.step and standing.step % self.plan.steps_per_validation == 0:
            self.schedule.note_validation(standing, score)
        if is_best := math.isfinite(score) and score >= standing.best_score:
            if self.writes:
                write_checkpoint(self.out / BEST_OF_RUN, self.task.description, self.task.model.state_dict())
            standing.best_score, standing.best_step = score, standing.step
        self.averaged.swap()
        self._save()
        self._write_scalars("val", summary)
        measures = ", ".join(f"{name} {value:.3f}" for name, value in summary.items()) + " (best)" * is_best
        skipped = f"; {standing.skipped_steps} steps skipped as not finite" * bool(standing.skipped_steps)
        pace = f"; {self.pace}" if standing.step else ""
        epoch = standing.step / self.plan.steps_per_epoch
        log.info("Step %d, epoch %.4g: %s%s%s", standing.step, epoch, measures, skipped, pace)

    def _loader(self, batches: Batches, picks: Iterable[list[Pick]]) -> DataLoader:
        workers, pinned = self.config.data.workers, self.device.type == "cuda"
        return DataLoader(
            ErrorsAsValues(batches), None, sampler=picks, num_workers=workers, collate_fn=unchanged, pin_memory=pinned
        )

    def _all_rows(self) -> Rows:
        """In the order in which one rank would have made them."""
        parts: list[Any] = [self.rows] * self.trainer.world_size
        if len(parts) > 1:
            distributed.all_gather_object(parts, self.rows)
        batches = [rows[turn] for turn in range(len(parts[0])) for rows in parts if turn < len(rows)]
        return {name: torch.cat([rows[name] for rows in batches]) for name in batches[0]}

    def _log_losses(self) -> None:
        means = torch.stack([torch.stack(list(losses.values())) for losses in self.recent]).nanmean(0)
        scalars = dict(zip(self.recent[0], self.trainer.strategy.reduce(means).tolist(), strict=True))
        rate, self.recent = self.optimizer.param_groups[0]["lr"], []
        self._write_scalars("train", scalars | {"learning_rate": rate, "skipped_steps": self.standing.skipped_steps})

    def _write_scalars(self, side: str, scalars: Mapping[str, float]) -> None:
        if self.writer:
            for name, value in scalars.items():
                self.writer.add_scalar(f"{side}/{name}", value, self.standing.step)

    def _save(self) -> None:
        self.saved_at = time.monotonic()
        if self.writes:
            weights = {key: value for key, value in self.task.state_dict().items() if not key.startswith("critics.")}
            state = {
                "standing": asdict(self.standing),
                "sizes": self.sizes,
                "model": self.task.description,
                "weights": weights,
                "averaged": self.averaged.kept,
                "optimizer": self.optimizer.state_dict(),
                "precision": self.trainer.precision_plugin.state_dict(),
            }
            write_state(self.config, state)
