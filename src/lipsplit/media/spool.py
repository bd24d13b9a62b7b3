"""Audio kept on disk, so that memory does not grow with a recording's length."""

import os
import tempfile
import weakref
from pathlib import Path

import numpy as np

from lipsplit.files import writing_to
from lipsplit.types import Floats


class Spool:
    """A growing (samples, channels) array in a nameless temporary file."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self._samples = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._samples

    def append(self, block: Floats) -> None:
        with writing_to(Path(tempfile.gettempdir())):
            self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(block, np.float32).tobytes())
            self._file.flush()
        self._samples += len(block)

    def resize(self, samples: int) -> None:
        """Cuts the end off, or adds silence."""
        with writing_to(Path(tempfile.gettempdir())):
            self._file.truncate(samples * self.channels * np.dtype(np.float32).itemsize)
        self._samples = samples

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(self._samples)
        block = np.empty((max(stop - start, 0), self.channels), np.float32)
        self._file.seek(start * self.channels * block.itemsize)
        self._file.readinto(block.reshape(-1).data)
        return block
