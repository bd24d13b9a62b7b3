"""The learning rate: a warm-up, then a decay or cuts on a plateau."""

import math
from dataclasses import dataclass

from lipsplit.errors import ConfigError

DECAYS = {
    "none": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
}


@dataclass
class Standing:
    """Where a run stands. With the weights and the optimiser's state, it is all that resuming needs."""

    step: int = 0
    seconds: float = 0.0
    skipped_steps: int = 0
    skipped_in_a_row: int = 0
    best_score: float = -math.inf
    best_step: int = 0
    plateau_score: float = -math.inf
    bad_validations: int = 0
    cuts: int = 0


@dataclass(frozen=True)
class Schedule:
    """`steps` is the run's length. The rest is the `scheduler` config, which explains it."""

    steps: float
    warmup_steps: int = 0
    warmup_share: float = 0.0
    decay: str = "none"
    decay_share: float = 1.0
    patience: int | None = None
    factor: float = 0.5
    budget_minutes: float | None = None

    def __post_init__(self) -> None:
        if self.decay not in DECAYS:
            raise ConfigError(f"scheduler.decay must be one of {', '.join(DECAYS)}, not {self.decay}")
        if self.steps == math.inf and self.budget_minutes is None and (self.warmup_share or self.decay != "none"):
            raise ConfigError(
                "this schedule needs an end: set trainer.max_epochs, trainer.max_steps or scheduler.budget_minutes"
            )

    def share_done(self, standing: Standing, steps_ahead: float = 0) -> float:
        by_clock = standing.seconds / (60 * self.budget_minutes) if self.budget_minutes else 0
        return min(max((standing.step + steps_ahead) / self.steps, by_clock), 1)

    def rate(self, standing: Standing) -> float:
        """The share of the full learning rate for the next step. Neither the first nor the last step gets none."""
        start = max(self.warmup_share, 1 - self.decay_share)
        decayed = max(self.share_done(standing) - start, 0) / (1 - start)
        return self._warmth(standing) * DECAYS[self.decay](decayed) * self.factor**standing.cuts

    def note_validation(self, standing: Standing, score: float) -> None:
        """As torch's ReduceLROnPlateau with no threshold: the cut comes at bad validation `patience` + 1."""
        if self.patience is None or self._warmth(standing) < 1:
            return
        if score > standing.plateau_score:
            standing.plateau_score, standing.bad_validations = score, 0
        elif standing.bad_validations < self.patience:
            standing.bad_validations += 1
        else:
            standing.cuts, standing.bad_validations = standing.cuts + 1, 0

    def _warmth(self, standing: Standing) -> float:
        by_share = self.share_done(standing, 1) / self.warmup_share if self.warmup_share else 1
        return min((standing.step + 1) / max(self.warmup_steps, 1), by_share, 1)
