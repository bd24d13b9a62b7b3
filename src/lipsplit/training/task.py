"""What one kind of training has to say for itself: its model, its data, its loss and its measures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np
import torch
from omegaconf import DictConfig, OmegaConf
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from lipsplit.checkpoints.folder import read_checkpoint
from lipsplit.errors import ConfigError, InputError, model_hint
from lipsplit.models.registry import build_model, load_model, load_weights
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches

Rows = Mapping[str, Tensor]  # Each has an entry for every item.


class Task(nn.Module):
    """A subclass sets the class attributes and defines `read_data`, `losses` and `measure`.

    Attributes:
        role: The model's, in the registry.
        score: The measure that picks the best weights and finds plateaus. Higher is better.
        description: The model's architecture and arguments, which are saved with its weights.
        critics: Frozen networks that only the loss needs. They stay in evaluation mode and are never saved.
    """

    role: ClassVar[str]
    score: ClassVar[str]

    def __init__(self, config: DictConfig, progress: Progress, resumed: Mapping[str, Any] | None = None) -> None:
        """`resumed` describes the model of a run under way, whose weights are loaded later."""
        super().__init__()
        self.config, self.critics = config, nn.ModuleDict()
        if resumed:
            self.description, self.model = dict(resumed), build_model(resumed, self.role)
        elif config.model.architecture is None:
            if not config.init_from:
                raise ConfigError(f"this experiment fine-tunes a {self.role}; name its run with init_from=RUN")
            with model_hint(f"Train that {self.role} first, or name another with init_from=RUN"):
                self.model, checkpoint = load_model(str(config.init_from), self.role)
            self.description = checkpoint.model
        else:
            self.description, self.model = self.new_model()
            if config.init_from:
                load_weights(self.model, read_checkpoint(str(config.init_from)))
        self.training_batches, self.validation_batches = self.read_data(progress)

    def new_model(self) -> tuple[dict[str, Any], nn.Module]:
        """The description and the network for step 0. A task that starts from public weights loads them here."""
        description = cast(dict[str, Any], OmegaConf.to_container(self.config.model, resolve=True))
        return description, build_model(description, self.role)

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        """Checks the data, and gives the batches for training and for validation."""
        raise NotImplementedError

    def prepare(self, device: torch.device, rank: int, ranks: int, progress: Progress) -> None:
        """Work before the first step that needs the model on its device. The ranks wait for each other afterwards."""

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """`loss` is minimised, and every entry is logged. The keys must not depend on the batch."""
        raise NotImplementedError

    def measure(self, batch: Any) -> Rows:
        raise NotImplementedError

    def summarise(self, rows: Rows) -> dict[str, float]:
        """From the rows of all validation items. Every rank gets the same, and may fit buffers of the model to them."""
        return {name: values.double().nanmean().item() for name, values in rows.items()}

    def illustrate(self, batch: Any, writer: SummaryWriter, number: int, step: int) -> None:
        """Shows one of the first few validation batches in TensorBoard."""

    def train(self, mode: bool = True) -> Task:
        super().train(mode)
        self.critics.eval()
        return self


def data_root(data: DictConfig) -> Path:
    return Path(str(data.root)).expanduser()


def hold_out[Item](items: Sequence[Item], share: float, where: Path) -> tuple[list[Item], list[Item]]:
    """Splits into training and validation, the same way whatever the run's seed."""
    count = max(round(len(items) * share), 2)
    if len(items) < count + 2:
        raise InputError(f"{where}: has too little to both train and validate on ({len(items)}, of {count + 2} needed)")
    held = set(np.random.default_rng(0).permutation(len(items))[:count].tolist())
    return [item for i, item in enumerate(items) if i not in held], [items[i] for i in sorted(held)]
