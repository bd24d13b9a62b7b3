"""How long a run is and when it validates, in optimiser steps, from Lightning's arguments."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lipsplit.errors import ConfigError

# Lightning cannot resume a loader in mid-epoch, so these never reach it. It is handed one stretch of
# steps at a time, from wherever the run stands to the next validation, and takes that for an epoch.
PLANNED = (
    "max_epochs",
    "max_steps",
    "limit_train_batches",
    "limit_val_batches",
    "val_check_interval",
    "check_val_every_n_epoch",
)


@dataclass(frozen=True)
class Plan:
    """`steps` is infinite for a run that only the clock ends."""

    steps: float
    steps_per_epoch: int
    steps_per_validation: int

    @classmethod
    def read(cls, trainer: Mapping[str, Any], batches_per_epoch: int) -> Plan:
        def steps_in(batches: int) -> int:
            return max(batches // trainer["accumulate_grad_batches"], 1)

        batches = min(batches_of(trainer, "limit_train_batches", batches_per_epoch), batches_per_epoch)
        per_epoch = steps_in(batches)
        if trainer["val_check_interval"] in (None, 1.0) and not isinstance(trainer["val_check_interval"], int):
            per_validation = per_epoch * (trainer["check_val_every_n_epoch"] or 1)
        else:
            per_validation = steps_in(batches_of(trainer, "val_check_interval", batches))
        steps = min(_limit(trainer, "max_steps"), per_epoch * _limit(trainer, "max_epochs"))
        return cls(steps, per_epoch, per_validation)

    def stretch_from(self, step: int) -> range:
        """The steps up to the next validation. The last step is followed by one too."""
        return range(step, int(min((step // self.steps_per_validation + 1) * self.steps_per_validation, self.steps)))


def batches_of(trainer: Mapping[str, Any], name: str, whole: int) -> int:
    """As in Lightning, a whole number counts batches, and a fraction is a share of them."""
    value = 1.0 if trainer[name] is None else trainer[name]
    if type(value) is int and value > 0:
        return value
    if type(value) is float and 0 < value <= 1:
        return max(int(whole * value), 1)
    raise ConfigError(f"trainer.{name} must be a number of batches from 1 up, or a share up to 1.0, not {value}")


def _limit(trainer: Mapping[str, Any], name: str) -> float:
    if (value := trainer[name]) in (None, -1):
        return math.inf
    if type(value) is not int or value < 1:
        raise ConfigError(f"trainer.{name} must be a whole number from 1 up, or -1 for no limit, not {value}")
    return value
