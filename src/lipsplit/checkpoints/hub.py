"""Downloading from the Hugging Face hub, into its usual cache."""

import errno
import hashlib
import logging
import queue
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lipsplit.errors import ModelError, first_line
from lipsplit.files import sha256
from lipsplit.progress import Progress, no_progress

PATIENCE_SECONDS = 30.0
LARGEST_PINNED_BYTES = 1 << 28

log = logging.getLogger(__name__)


class ModelUnavailable(ModelError):
    """A model cannot be had on this machine, though nothing that the user gave is wrong."""


def download(repository: str, patterns: Sequence[str]) -> Path:
    """The folder with the files of the repository's main branch that match `patterns`."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=list(patterns)))
    except Exception as error:  # The client raises whatever its HTTP library does.
        raise ModelUnavailable(
            f"{repository}: is not a folder, and cannot be had from the Hugging Face hub ({_in_plain_words(error)})"
        ) from error


def download_pinned(
    repository: str,
    revision: str,
    digests: Mapping[str, str],
    patience: float = PATIENCE_SECONDS,
    progress: Progress = no_progress,
) -> Path:
    """The folder with these small files, whose SHA-256 is known. If they are in the cache, no request is made.

    It gives up after `patience` seconds without a byte. The hub's own client would retry for much longer, and would
    keep a wrong file.
    """
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE).expanduser()
    folder = cache / f"models--{repository.replace('/', '--')}" / "snapshots" / revision
    for name, digest in digests.items():
        path = folder / name
        try:
            if path.is_file() and sha256(path) == digest:
                continue
            if constants.is_offline_mode():
                raise ConnectionError("HF_HUB_OFFLINE is set")
            content = bytearray()
            for chunk, total in _chunks(repository, revision, name, patience):
                content += chunk
                if len(content) > LARGEST_PINNED_BYTES:
                    break
                progress(f"Downloading {repository}", len(content), total)
            if hashlib.sha256(content).hexdigest() != digest:
                raise ConnectionError(f"the {name} that was served is not the published one: its SHA-256 differs")
            _store(content, path)
        except OSError as error:
            raise ModelUnavailable(f"{repository} cannot be had from the Hugging Face hub ({error})") from error
        if path.suffix != ".json":
            log.info("Downloaded %s (%.1f MB), which is kept in %s", repository, len(content) / 1e6, cache)
    return folder


def _chunks(repository: str, revision: str, name: str, patience: float) -> Iterator[tuple[bytes, int]]:
    """A file's bytes as they arrive, each time with its size. A thread reads them, as DNS obeys no timeout."""
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers

    arrived, unwanted = queue.SimpleQueue[tuple[bytes, int] | ConnectionError | None](), threading.Event()

    def read() -> None:
        try:
            url, headers = hf_hub_url(repository, name, revision=revision), build_hf_headers()
            with get_session().stream("GET", url, headers=headers, follow_redirects=True, timeout=patience) as response:
                response.raise_for_status()
                for chunk in response.iter_bytes():
                    if unwanted.is_set():
                        break
                    arrived.put((chunk, int(response.headers.get("Content-Length", 0))))
            arrived.put(None)
        except Exception as error:  # The client raises whatever its HTTP library does.
            arrived.put(ConnectionError(_in_plain_words(error)))

    threading.Thread(target=read, daemon=True).start()
    try:
        while (item := arrived.get(timeout=patience)) is not None:
            if isinstance(item, ConnectionError):
                raise item
            yield item
    except queue.Empty:
        raise TimeoutError(f"no answer for {patience:g} s") from None
    finally:
        unwanted.set()


def _store(content: bytearray, path: Path) -> None:
    """Atomically, and under a scratch name of its own, since the shards of a job download at the same time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent.parent.parent) as scratch:
        (written := Path(scratch, path.name)).write_bytes(content)
        written.replace(path)


def _in_plain_words(error: BaseException) -> str:
    from huggingface_hub import constants

    if constants.is_offline_mode():
        return "HF_HUB_OFFLINE is set"
    for cause in (error, error.__cause__):
        if status := getattr(getattr(cause, "response", None), "status_code", None):
            return "it has no such model, or needs a login" if status in (401, 403, 404) else f"it gave error {status}"
    # Only a fault of the disk has a file name or a lack of space to tell of.
    if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
        return first_line(error)
    return "the connection failed"
