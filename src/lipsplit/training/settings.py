"""The typed settings that every experiment shares. The files in `configs/` explain each key.

A field with `exclude=True` says where things are or what computes them, and may change when a run is resumed.
"""

import os
from typing import Annotated, Any, Literal, cast

from omegaconf import DictConfig, OmegaConf
from pydantic import AfterValidator, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from lipsplit.data.corpora import corpus_keys, read_corpus
from lipsplit.data.records import Corpus
from lipsplit.errors import ConfigError
from lipsplit.settings import Settings, UserPath, validate


def _count_or_fraction(value: Any) -> Any:
    if value is None or (type(value) is int and value > 0) or (type(value) is float and 0 < value <= 1):
        return value
    raise ValueError(f"must be a number of batches from 1 up, or a fraction up to 1.0, not {value}")


def _limit(value: int | None) -> int:
    if value is not None and value < 1 and value != -1:
        raise ValueError(f"must be 1 or more, or -1 for no limit, not {value}")
    return value or -1


type BatchCount = Annotated[Any, AfterValidator(_count_or_fraction)]
type Limit = Annotated[int | None, AfterValidator(_limit)]
type Seconds = Annotated[float, Field(ge=0.1, le=600)]


class OpenSettings(Settings):
    """Settings whose further keys belong to someone else: a corpus, a user's task, or a library."""

    model_config = ConfigDict(extra="allow")


class DataSettings(OpenSettings):
    """The keys under `data` that any training or fit has, beside the corpus's own."""

    name: str = "this corpus"
    root: Any = Field(None, exclude=True)
    validation_share: float = Field(ge=0, le=0.9)
    skip_bad: bool = Field(exclude=True)

    @property
    def where(self) -> str:
        """What an error calls the corpus."""
        return str(self.root or self.name)

    def corpus(self, scene: str = "remix") -> Corpus:
        """The corpus, which must have something to train on. Of the challenge's scenes, only remix has references."""
        corpus = read_corpus({key: value for key, value in self if key in self.model_fields_set}, scenes=[scene])
        if not corpus.train:
            raise ConfigError(f"{self.where}: data={self.name} gives a test set, which is not for training")
        return corpus


class LoaderSettings(DataSettings):
    """The keys under `data` that any task has."""

    batch_size: PositiveInt
    workers: Annotated[NonNegativeInt, AfterValidator(lambda n: min(n, os.cpu_count() or 1))] = Field(exclude=True)
    passes: PositiveInt
    cache: UserPath = Field(exclude=True)


class OptimizerSettings(OpenSettings):
    lr: NonNegativeFloat


class SchedulerSettings(Settings):
    warmup_steps: NonNegativeInt = 0
    warmup_share: float = Field(0, ge=0, le=0.99)
    decay: Literal["none", "cosine", "linear"] = "none"
    decay_share: float = Field(1, ge=0.01, le=1)
    patience: NonNegativeInt | None = None
    factor: float = Field(0.5, ge=0, le=1)
    budget_minutes: PositiveFloat | None = None

    @property
    def follows_length(self) -> bool:
        """Whether the learning rates depend on how long the run is."""
        return self.decay != "none" or self.warmup_share > 0


class TrainerSettings(OpenSettings):
    """The arguments of Lightning's `Trainer` that we read, or that may change. Lightning checks the rest."""

    max_epochs: Limit = -1
    max_steps: Limit = -1
    limit_train_batches: BatchCount = None
    limit_val_batches: BatchCount = None
    val_check_interval: BatchCount = None
    check_val_every_n_epoch: PositiveInt | None = 1
    accumulate_grad_batches: PositiveInt = 1
    # Every run writes last.ckpt, and the tasks share each batch among the ranks themselves.
    enable_checkpointing: Literal[True] = Field(True, exclude=True)
    use_distributed_sampler: Literal[False] = Field(False, exclude=True)
    accelerator: Any = Field("auto", exclude=True)
    devices: Any = Field(1, exclude=True)
    num_nodes: PositiveInt = Field(1, exclude=True)
    strategy: Any = Field("auto", exclude=True)
    max_time: str | dict[str, float] | None = Field(None, exclude=True)
    log_every_n_steps: PositiveInt = Field(10, exclude=True)
    logger: Any = Field(None, exclude=True)
    callbacks: Any = Field(None, exclude=True)
    profiler: Any = Field(None, exclude=True)
    num_sanity_val_steps: int = Field(0, exclude=True)
    enable_progress_bar: bool = Field(False, exclude=True)
    fast_dev_run: bool | int = False
    enable_model_summary: bool = Field(False, exclude=True)


class RunSettings(OpenSettings):
    """What `configs/train.yaml` gives both a task and a fit."""

    run_name: str = Field(exclude=True)
    out: UserPath = Field(exclude=True)
    fit: str | None = None
    data: DataSettings
    seed: int = Field(ge=0, lt=2**32)
    allow_imports: list[str] = Field([], exclude=True)


class TaskSettings(RunSettings):
    """The settings of a `Task`. A task with more of them has a subclass as its `schema`."""

    task: str
    init_from: str | None
    save_every_minutes: NonNegativeFloat = Field(exclude=True)
    max_skipped_steps: NonNegativeInt = Field(exclude=True)
    tf32: bool
    compile: bool = Field(exclude=True)
    validate_first: bool
    average_decay: float = Field(ge=0, lt=1)
    model: dict[str, Any]
    data: LoaderSettings
    optimizer: OptimizerSettings
    scheduler: SchedulerSettings
    trainer: TrainerSettings


def read_settings[S: RunSettings](schema: type[S], config: DictConfig, strict: bool = True) -> S:
    """`strict` refuses keys that neither the schema nor the corpus has. A user's task or reader may know more."""
    settings = validate(schema, resolved(config))
    unused = set(settings.model_extra or {})
    if strict and "reader" not in config.data:
        unused |= {f"data.{key}" for key in set(settings.data.model_extra or {}) - corpus_keys(config.data)}
    if strict and unused:
        raise ConfigError(f"{min(unused)} is not a setting of this experiment")
    return settings


def resolved(config: DictConfig) -> dict[str, Any]:
    """Hydra's config as plain containers."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
