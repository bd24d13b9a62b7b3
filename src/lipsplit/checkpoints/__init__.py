"""From a name, a folder, a file or a hub id to a loaded model. Importing this package does not import torch."""

from lipsplit.checkpoints.hub import ModelUnavailable
from lipsplit.checkpoints.loading import Loaded, load_model, load_weights
from lipsplit.checkpoints.reading import Checkpoint, read_checkpoint, read_tensors, write_checkpoint
from lipsplit.checkpoints.sources import BEST_OF_RUN, CONFIG_FILE, RELEASES, TENSORS_FILE, locate

__all__ = [
    "BEST_OF_RUN",
    "CONFIG_FILE",
    "RELEASES",
    "TENSORS_FILE",
    "Checkpoint",
    "Loaded",
    "ModelUnavailable",
    "load_model",
    "load_weights",
    "locate",
    "read_checkpoint",
    "read_tensors",
    "write_checkpoint",
]
