"""What every kind of training shares: the model, its optimiser, its batches and its best weights."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import pytorch_lightning as pl
import torch
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from torch.utils.data import DataLoader

from lipsplit.checkpoint import BEST_OF_RUN, read_checkpoint, write_checkpoint
from lipsplit.errors import InputError
from lipsplit.models.registry import build_model, load_weights
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches, loader

Item = TypeVar("Item")


class Task(pl.LightningModule):
    """A subclass reads its data, defines the two steps, and reports each validation with `keep_if_best`."""

    role: ClassVar[str]

    def __init__(self, config: DictConfig, progress: Progress) -> None:
        super().__init__()
        self.config = config
        self.description = cast(dict[str, Any], OmegaConf.to_container(config.model, resolve=True))
        self.model = build_model(self.description, self.role)
        if config.init_from:
            load_weights(self.model, read_checkpoint(config.init_from))
        self.best_score = -math.inf
        self.training_batches, self.validation_batches = self.read_data(progress)

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        """Checks the data and gives the batches for training and for validation."""
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader:
        ranks = self.global_rank, self.trainer.world_size
        return loader(self.training_batches, lambda: self.current_epoch, self.config.data.workers, *ranks)

    def val_dataloader(self) -> DataLoader:
        return loader(self.validation_batches, lambda: 0, self.config.data.workers)

    def configure_optimizers(self) -> Any:
        # Biases, norms and the temperature take no weight decay.
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups = [
            {"params": [parameter for parameter in trained if parameter.ndim > 1]},
            {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
        ]
        optimizer = instantiate(self.config.optimizer, _partial_=True)(groups)
        steps, share = int(self.trainer.estimated_stepping_batches), self.config.scheduler.warmup_share
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: warmup_cosine(step, steps, share))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def keep_if_best(self, score: float) -> None:
        if score >= self.best_score:
            self.best_score = score
            if self.trainer.is_global_zero:
                write_checkpoint(Path(self.config.out, BEST_OF_RUN), self.description, self.model.state_dict())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["best_score"] = self.best_score

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best_score = checkpoint["best_score"]


def warmup_cosine(step: int, steps: int, warmup_share: float) -> float:
    """The share of the full learning rate at an optimiser step."""
    warmup = max(round(steps * warmup_share), 1)
    if step < warmup:
        return (step + 1) / warmup
    return (1 + math.cos(math.pi * min((step + 1 - warmup) / (steps + 1 - warmup), 1))) / 2


def hold_out(items: Sequence[Item], share: float, where: Path) -> tuple[list[Item], list[Item]]:
    """Splits into training and validation, the same way whatever the run's seed."""
    count = max(round(len(items) * share), 2)
    if len(items) < count + 2:
        raise InputError(f"{where}: has too little to both train and validate on ({len(items)} usable items)")
    held = set(np.random.default_rng(0).permutation(len(items))[:count].tolist())
    return [item for i, item in enumerate(items) if i not in held], [items[i] for i in sorted(held)]
