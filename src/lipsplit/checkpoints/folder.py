from lipsplit.checkpoints.reading import TIGER_ARGUMENTS, Checkpoint, read_checkpoint, write_checkpoint  # noqa: F401
from lipsplit.checkpoints.sources import BEST_OF_RUN, CONFIG_FILE, TENSORS_FILE  # noqa: F401
