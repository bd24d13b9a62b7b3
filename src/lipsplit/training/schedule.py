"""How long a run is, when it validates, and its learning rate, all in optimiser steps."""

import math
from dataclasses import dataclass

from lipsplit.errors import ConfigError, ModelError
from lipsplit.training.settings import SchedulerSettings, TrainerSettings

DECAYS = {
    "none": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
}


class Diverged(ModelError):
    """A run's gradients or scores are no longer finite."""


@dataclass
class RunState:
    """A run's counters, which its checkpoint holds beside the weights and the optimiser's state."""

    step: int = 0
    validated_step: int = -1
    seconds: float = 0.0
    skipped_steps: int = 0
    skipped_in_a_row: int = 0
    best_score: float = -math.inf
    best_step: int = 0
    plateau_score: float = -math.inf
    bad_validations: int = 0
    lr_reductions: int = 0
    stopped_early: bool = False


class Schedule:
    """A warm-up, then a decay or reductions on a plateau.

    The rate is a function of the `RunState`. torch's schedulers can follow neither the clock nor a change of length.

    Attributes:
        steps: The run's length, which is infinite if only the clock ends it.
    """

    def __init__(self, scheduler: SchedulerSettings, trainer: TrainerSettings, batches_per_epoch: int) -> None:
        def steps_in(batches: int) -> int:
            return max(batches // trainer.accumulate_grad_batches, 1)

        self.settings = scheduler
        batches = min(count_batches(trainer.limit_train_batches, batches_per_epoch), batches_per_epoch)
        self.steps_per_epoch = steps_in(batches)
        if type(trainer.val_check_interval) is not int and trainer.val_check_interval in (None, 1.0):
            self.steps_per_validation = self.steps_per_epoch * (trainer.check_val_every_n_epoch or 1)
        else:
            self.steps_per_validation = steps_in(count_batches(trainer.val_check_interval, batches))
        limits = (trainer.max_steps or -1), (trainer.max_epochs or -1) * self.steps_per_epoch
        self.steps = min((limit for limit in limits if limit > 0), default=math.inf)
        if self.steps == math.inf and scheduler.follows_length and not scheduler.budget_minutes:
            raise ConfigError(
                "this schedule needs an end: set trainer.max_epochs, trainer.max_steps or scheduler.budget_minutes"
            )

    def fraction_done(self, state: RunState, steps_ahead: int = 0) -> float:
        budget = self.settings.budget_minutes
        by_clock = state.seconds / (60 * budget) if budget else 0
        return min(max((state.step + steps_ahead) / self.steps, by_clock), 1)

    def validates_at(self, step: int) -> bool:
        return step > 0 and step % self.steps_per_validation == 0

    def lr_factor(self, state: RunState) -> float:
        """The fraction of the full learning rate for the next step. Neither the first nor the last step gets none."""
        settings = self.settings
        start = max(settings.warmup_share, 1 - settings.decay_share)
        decayed = max(self.fraction_done(state) - start, 0) / (1 - start)
        return self._warmup_factor(state) * DECAYS[settings.decay](decayed) * settings.factor**state.lr_reductions

    def reduce_on_plateau(self, state: RunState, score: float) -> None:
        """As torch's ReduceLROnPlateau with no threshold: the rate falls at bad validation `patience` + 1."""
        if self.settings.patience is None or self._warmup_factor(state) < 1:
            return
        if score > state.plateau_score:
            state.plateau_score, state.bad_validations = score, 0
        elif state.bad_validations < self.settings.patience:
            state.bad_validations += 1
        else:
            state.lr_reductions, state.bad_validations = state.lr_reductions + 1, 0

    def _warmup_factor(self, state: RunState) -> float:
        by_steps = (state.step + 1) / max(self.settings.warmup_steps, 1)
        by_share = self.fraction_done(state, 1) / self.settings.warmup_share if self.settings.warmup_share else 1
        return min(by_steps, by_share, 1)


def count_batches(limit: float | None, whole: int) -> int:
    """As in Lightning, an int counts batches, and a float is a fraction of the `whole`."""
    return limit if isinstance(limit, int) else max(int(whole * (limit or 1)), 1)
