"""Audio kept on disk, so that memory does not grow with a recording's length."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import IO

import numpy as np

from lipsplit.errors import OutputError
from lipsplit.types import Floats


class Spool:
    """A growing (samples, channels) array in a nameless temporary file."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self._samples, self._lock = 0, Lock()
        with self._writing():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
        weakref.finalize(self, _discard, self._file)

    def __len__(self) -> int:
        return self._samples

    def append(self, block: Floats) -> None:
        with self._writing():
            self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(block, np.float32).tobytes())
            self._file.flush()
        self._samples += len(block)

    def resize(self, samples: int) -> None:
        """Cuts the end off, or adds silence."""
        with self._writing():
            self._file.truncate(samples * self.channels * np.dtype(np.float32).itemsize)
        self._samples = samples

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(self._samples)
        block = np.empty((max(stop - start, 0), self.channels), np.float32)
        with self._lock:
            self._file.seek(start * self.channels * block.itemsize)
            self._file.readinto(block.reshape(-1).data)
        return block

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise OutputError(
                f"the temporary folder {tempfile.tempdir or ''} cannot take the sound ({error.strerror}); "
                "make room there, or name another in TMPDIR"
            ) from error


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries once more to write what is buffered.
        file.close()
