"""The base of every training task: a `LightningModule` whose resumed or distributed run equals a plain one."""

import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import pytorch_lightning as pl
import torch
from hydra.errors import InstantiationException
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS, instantiate
from omegaconf import DictConfig
from pytorch_lightning.loggers import TensorBoardLogger
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from lipsplit.checkpoints import Checkpoint, load_model, load_weights, read_checkpoint
from lipsplit.data.preparation import worker_loader
from lipsplit.data.records import Source
from lipsplit.errors import ConfigError, LipsplitError, first_line, model_hint
from lipsplit.models.registry import build_model
from lipsplit.progress import Progress, no_progress
from lipsplit.training.batches import VALIDATION_SEED, Batches, EpochSampler, SeededIndex
from lipsplit.training.schedule import Diverged, RunState, Schedule, count_batches
from lipsplit.training.settings import TaskSettings, read_settings, resolved

ILLUSTRATED_BATCHES = 3

type Rows = Mapping[str, Tensor]  # Each has an entry for every item.


class Task(pl.LightningModule):
    """A model with its data, loss and measures.

    A subclass sets `role` and `score`, and defines `read_data`, `losses` and `measure`.

    Attributes:
        role: The model's, in the registry.
        score: The measure that picks the best weights and finds plateaus. Higher is better.
        config: Hydra's, as it was given. `settings` is the same, validated by `schema`.
        description: The model's architecture and arguments, which are saved with its weights.
        trained_on: The sources that training hears, which `read_data` sets so that scoring can leave them out.
        parent: The weights that the run began with, if it began in this job.
        summary: The measures of the last validation.
    """

    role: ClassVar[str]
    schema: ClassVar[type[TaskSettings]] = TaskSettings
    score: str
    trained_on: Iterable[Source] = ()
    parent: Checkpoint | None = None

    def __init__(
        self, config: DictConfig, progress: Progress = no_progress, resumed: Mapping[str, Any] | None = None
    ) -> None:
        """`resumed` describes the model of a run under way, whose weights the `Trainer` loads later."""
        super().__init__()
        self.config, self.progress = config, progress
        self.settings = settings = read_settings(self.schema, config, strict=False)
        if settings.compile and self.role != "separator":
            raise ConfigError(f"compile=true is for separators, and this experiment trains a {self.role}")
        if resumed:
            self.description, self.model = dict(resumed), build_model(resumed, self.role)
        elif settings.model.get("architecture") is None and "_target_" not in settings.model:
            self.description, self.model = self._inherited_model()
        else:
            self.description, self.model = self.new_model()
            if settings.init_from:
                self.parent = read_checkpoint(settings.init_from)
                load_weights(self.model, self.parent.tensors, settings.init_from)
        self.model.train()
        if settings.compile:
            self.model.compile()
        self.training_batches, self.validation_batches = self.read_data(progress)
        self.sizes = [self.training_batches.items, self.validation_batches.items]
        batches_per_epoch = self.training_batches.items * self.training_batches.passes // settings.data.batch_size
        self.schedule = Schedule(settings.scheduler, settings.trainer, max(batches_per_epoch, 1))
        self.state, self.summary = RunState(), dict[str, float]()
        self.provenance: dict[str, Any] = {}

    def new_model(self) -> tuple[dict[str, Any], nn.Module]:
        """The description and the network for step 0. A task that starts from public weights loads them here."""
        return self.settings.model, build_model(self.settings.model, self.role)

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        """Checks the data, and gives the batches for training and for validation."""
        raise NotImplementedError

    def prepare(self, device: torch.device, rank: int, ranks: int, progress: Progress) -> None:
        """Work before the first step that needs the model on its device. The ranks wait for each other afterwards."""

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """`loss` is minimised, and every entry is logged. The keys must not depend on the batch."""
        raise NotImplementedError

    def measure(self, batch: Any) -> Rows:
        """The measures of each item of a validation batch."""
        raise NotImplementedError

    def summarise(self, rows: Rows) -> dict[str, float]:
        """From the rows of all validation items. Every rank gets the same, and may fit buffers of the model to them."""
        return {name: values.double().nanmean().item() for name, values in rows.items()}

    def illustrate(self, batch: Any, writer: SummaryWriter, number: int, step: int) -> None:
        """Shows one of the first few validation batches in TensorBoard."""

    @property
    def finished(self) -> bool:
        return self.state.stopped_early or self.schedule.fraction_done(self.state) >= 1

    @property
    def validation_due(self) -> bool:
        """Before the next step, as where the last job was ended just before a validation or during it."""
        step = self.state.step
        due = (self.finished or self.schedule.validates_at(step)) if step else self.settings.validate_first
        return due and self.state.validated_step < step

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Biases, norms and the temperature take no weight decay.
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups = [
            {"params": [parameter for parameter in trained if parameter.ndim > 1]},
            {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
        ]
        try:
            optimizer = build(self.config.optimizer, _partial_=True)(groups)
        except (InstantiationException, TypeError, ValueError) as error:
            raise ConfigError(f"optimizer: cannot be built ({first_line(error)})") from error
        self._full_rates = [group["lr"] for group in optimizer.param_groups]
        return optimizer

    def train_dataloader(self) -> DataLoader:
        size, ranks = self.settings.data.batch_size, self.trainer.world_size
        if size % ranks:
            raise ConfigError(f"data.batch_size counts all devices' items, and {size} cannot be shared among {ranks}")
        accumulation = self.trainer.accumulate_grad_batches
        sampler = EpochSampler(
            self.training_batches,
            self.settings.seed,
            self.schedule.steps_per_epoch * accumulation,
            size,
            lambda: self.state.step * accumulation,
            self.global_rank,
            ranks,
        )
        return self._loader(self.training_batches, sampler)

    def val_dataloader(self) -> DataLoader:
        ranks = self.trainer.world_size
        batches = self.validation_batches.validation_indices(self.settings.data.batch_size)
        batches = batches[: count_batches(self.settings.trainer.limit_val_batches, len(batches))]
        # Every rank must take as many steps. Empty batches see to that, where repeated ones would count twice.
        batches += [[]] * (-len(batches) % ranks)
        loader = self._loader(self.validation_batches, batches[self.global_rank :: ranks])
        iter(loader)  # A SIGTERM kills workers that are still starting, so they start before there is a step to lose.
        return loader

    def on_fit_start(self) -> None:
        self.prepare(self.device, self.global_rank, self.trainer.world_size, self.progress)
        self._recent_losses, self._clock = list[Tensor](), time.monotonic()

    def on_before_batch_transfer(self, batch: Any, _: int) -> Any:
        if isinstance(batch, LipsplitError):
            raise batch
        self.batch_arrived = time.monotonic()
        return batch

    def training_step(self, batch: Any, number: int) -> Tensor:
        # Dropout and the like then need no saved state.
        _seed(self.settings.seed, self.state.step, number % self.trainer.accumulate_grad_batches, self.global_rank)
        losses = self.losses(batch)
        self._loss_names = list(losses)
        self._recent_losses.append(torch.stack([value.detach().float() for value in losses.values()]))
        return losses["loss"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        state, now = self.state, time.monotonic()
        for group, full_rate in zip(optimizer.param_groups, self._full_rates, strict=True):
            group["lr"] = full_rate * self.schedule.lr_factor(state)
        self._skip_if_not_finite(optimizer)
        state.step, state.seconds, self._clock = state.step + 1, state.seconds + now - self._clock, now
        if self.settings.scheduler.budget_minutes:
            state.seconds = self.trainer.strategy.broadcast(state.seconds)
        # This also makes Lightning validate after the last step.
        self.trainer.should_stop |= self.finished

        means = self.trainer.strategy.reduce(torch.stack(self._recent_losses).nanmean(0))
        counters = {"learning_rate": optimizer.param_groups[0]["lr"], "skipped_steps": float(state.skipped_steps)}
        self._log("train", dict(zip(self._loss_names, means, strict=True)) | counters)
        if state.step % self.settings.trainer.log_every_n_steps == 0:
            self._recent_losses.clear()

    def on_validation_start(self) -> None:
        self._rows: list[Rows] = []

    def validation_step(self, batch: Any, number: int) -> None:
        _seed(VALIDATION_SEED, number * self.trainer.world_size + self.global_rank)
        # Compiling again, for evaluation mode and for each new length, would take longer than it saves.
        with torch.compiler.set_stance("force_eager") if self.settings.compile else nullcontext():
            if len(batch):
                self._rows.append({name: values.cpu() for name, values in self.measure(batch).items()})
            if number < ILLUSTRATED_BATCHES and self.trainer.is_global_zero and not self.trainer.sanity_checking:
                for logger in self.loggers:
                    if isinstance(logger, TensorBoardLogger):
                        self.illustrate(batch, logger.experiment, number, self.state.step)

    def on_validation_batch_end(self, _: Any, __: Any, number: int, ___: int = 0) -> None:
        # Not at the end of the epoch: `WeightAveraging` has taken the averaged weights out of the model by then.
        if self.trainer.sanity_checking or number + 1 < self.trainer.num_val_batches[0]:
            return
        self.summary = self.summarise(self._gathered_rows())
        self.state.validated_step = self.state.step
        # A validation that only comes from stopping must not bring a reduction nearer.
        if self.schedule.validates_at(self.state.step):
            self.schedule.reduce_on_plateau(self.state, self.summary[self.score])
        self._log("val", self.summary, batch_size=1, sync_dist=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {
            "settings": resolved(self.config),
            "model": self.description,
            "sizes": self.sizes,
            "provenance": self.provenance,
            "run_state": asdict(self.state),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Sets Lightning's counters from the step. Its own way to restart an epoch can skip a validation."""
        if not self.state.step:  # `train` has restored it already, to learn whether there is anything left to do.
            self.state = RunState(**checkpoint["run_state"])
        checkpoint.pop("loops", None)
        step, epochs, steps = self.state.step, self.trainer.fit_loop, self.trainer.fit_loop.epoch_loop
        epochs.epoch_progress.increment_by(step // self.schedule.steps_per_epoch)
        steps.batch_progress.increment_by(step * self.trainer.accumulate_grad_batches)
        steps.automatic_optimization.optim_progress.optimizer.step.increment_by(step)
        steps._batches_that_stepped = step

    def _inherited_model(self) -> tuple[dict[str, Any], nn.Module]:
        if not self.settings.init_from:
            raise ConfigError(f"this experiment fine-tunes a {self.role}; name its run with init_from=RUN")
        with model_hint(f"Train that {self.role} first, or name another with init_from=RUN"):
            model, checkpoint = load_model(
                self.settings.init_from, self.role, allow_imports=self.settings.allow_imports
            )
        self.parent = checkpoint
        if changes := {key: value for key, value in self.settings.model.items() if key != "architecture"}:
            model = build_model(checkpoint.model | changes, self.role)
            load_weights(model, checkpoint.tensors, self.settings.init_from)
        return checkpoint.model | changes, model

    def _loader(self, batches: Batches, sampler: Iterable[list[SeededIndex]]) -> DataLoader:
        pinned = self.device.type == "cuda"
        return worker_loader(batches, sampler, self.settings.data.workers, persistent=True, pin_memory=pinned)

    def _skip_if_not_finite(self, optimizer: torch.optim.Optimizer) -> None:
        """The gradients are already averaged over the ranks, so all of them skip or none does."""
        state = self.state
        if torch.nn.utils.get_total_norm([p.grad for p in self.parameters() if p.grad is not None]).isfinite():
            state.skipped_in_a_row = 0
            return
        optimizer.zero_grad()
        state.skipped_steps += 1
        state.skipped_in_a_row += 1
        if state.skipped_in_a_row > self.settings.max_skipped_steps:
            raise Diverged(
                f"{self.settings.out}: the gradients of {state.skipped_in_a_row} steps in a row were not finite, up to "
                f"step {state.step + 1}; start again with a lower optimizer.lr, or with trainer.precision=32-true"
            )

    def _gathered_rows(self) -> Rows:
        """Every rank's rows, in the order in which one rank would have made them."""
        parts: list[Any] = [self._rows] * self.trainer.world_size
        if len(parts) > 1:
            distributed.all_gather_object(parts, self._rows)
        batches = [rows[turn] for turn in range(len(parts[0])) for rows in parts if turn < len(rows)]
        return {name: torch.cat([rows[name] for rows in batches]) for name in batches[0]}

    def _log(self, prefix: str, values: Mapping[str, Any], **options: Any) -> None:
        # Without `step`, Lightning would number the rows from 0, and our messages count the steps taken.
        position = {"step": float(self.state.step), "epoch": float(self.current_epoch)}
        self.log_dict({f"{prefix}/{name}": value for name, value in values.items()} | position, **options)


def build(config: Any, **options: Any) -> Any:
    """Hydra's `instantiate`, for the user's own config, whose `_target_` may name any code."""
    return instantiate(config, _convert_="all", _execution_whitelist_=UNSAFE_DISABLE_EXECUTION_CHECKS, **options)


def _seed(*position: int) -> None:
    seed = int(np.random.SeedSequence(position).generate_state(1)[0])
    torch.manual_seed(seed)
    np.random.seed(seed)
