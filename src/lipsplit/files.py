"""The package's own files, reading text, and atomic writes."""

import hashlib
import json
import os
import re
import tempfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lipsplit.errors import InputError, OutputError

PACKAGE = Path(__file__).parent
WEIGHTS = PACKAGE / "weights"
# A wheel holds the configs inside the package; a checkout has them at its top.
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parents[1] / "configs"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turns the system's refusals into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path}: cannot be written ({error.strerror or error})") from error


def check_writable(folder: Path) -> None:
    """Fails before long work, rather than after it, and leaves nothing behind."""
    with writing_to(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` if the block succeeds.

    The scratch name is fixed, so what a killed process left is reused by the next one.
    """
    scratch = path.with_name(f".{path.name}.lipsplit-partial")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            # After a power cut, the new name must not be on the disk without its contents.
            with scratch.open("r+b") as file:
                os.fsync(file)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_text(path: Path, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 with a BOM. A code page is never guessed: Chinese would pass for any of them, as nonsense.

    Where bytes of one can do no harm, `errors="replace"` reads them as U+FFFD.
    """
    try:
        with path.open("rb") as file:
            wide = file.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE)
        return path.read_text(encoding="utf-16" if wide else "utf-8-sig", errors=errors)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error


def printable(text: str) -> str:
    """With the bytes of a file name that are not UTF-8 written out, as in `r\\xe9union.mp4`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def file_version(path: Path) -> tuple[int, ...]:
    """Changes when the file does, and so keys what is remembered of it."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_hub_id(source: str) -> bool:
    """For what is not on the disk. A mistyped path such as runs/foo must not fetch a stranger's repository."""
    parent = Path(source).parent
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source)) and not parent.is_dir() and parent.name != "runs"
