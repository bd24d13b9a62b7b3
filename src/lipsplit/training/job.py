"""`train.py`: one trainer for every experiment."""

import logging
import warnings
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from hydra.utils import get_class
from omegaconf import DictConfig
from pytorch_lightning.loggers import TensorBoardLogger

from lipsplit.checkpoint import BEST_OF_RUN
from lipsplit.files import atomic_path, check_writable
from lipsplit.progress import Progress
from lipsplit.training.run_folder import STATE_FILE, start_or_resume

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> None:
    out = Path(config.out)
    check_writable(out)
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*(does not have many workers|LeafSpec).*")
    pl.seed_everything(config.seed, verbose=False)
    task = get_class(config.task)(config, progress)
    state = start_or_resume(config)
    log.info("%s %s in %s", "Resuming" if state else "Training", config.run_name, out)
    trainer = pl.Trainer(
        **config.trainer,
        logger=TensorBoardLogger(out, name="", version="tensorboard", default_hp_metric=False),
        callbacks=[_Bookkeeping(out / STATE_FILE, progress)],
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        num_sanity_val_steps=0,
    )
    trainer.fit(task, ckpt_path=state, weights_only=True)
    log.info("The best weights are in %s", out / BEST_OF_RUN)


class _Bookkeeping(pl.Callback):
    """Shows progress, and saves the state after every epoch."""

    def __init__(self, state: Path, progress: Progress) -> None:
        self.state, self.progress = state, progress

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        self.progress("Training", trainer.global_step, trainer.estimated_stepping_batches)

    def on_train_epoch_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        with atomic_path(self.state) as scratch:
            trainer.save_checkpoint(scratch)
        metrics = ", ".join(f"{name} {value:.3f}" for name, value in trainer.callback_metrics.items())
        log.info("Epoch %d: %s", trainer.current_epoch + 1, metrics)
