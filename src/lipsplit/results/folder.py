"""Replacing an earlier result in a folder that may also hold the user's own files.

`result.json` lists the files that came with it, with their checksums. Only a file that still matches is ours.
"""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lipsplit.errors import LipsplitError, OutputError, first_line
from lipsplit.files import check_writable, file_version, sha256, write_json, writing_to
from lipsplit.progress import Progress

RESULT_FILE = "result.json"
STAGE, LOCK_FILE = ".lipsplit-partial", ".lipsplit-lock"


class FolderBusy(OutputError):
    """Another run holds the folder."""


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keeps other runs out of the folder, also those on other machines. The holder may take it again.

    The system lets go of the lock when its holder dies. A folder that was made for the lock and stays empty is removed.
    """
    lock = FileLock(folder.absolute() / LOCK_FILE, is_singleton=True)
    if lock.is_locked:
        yield
        return
    with writing_to(folder):
        made = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
        try:
            lock.acquire(blocking=wait, poll_interval=0.5)
        except Timeout:
            raise FolderBusy(f"{folder}: another run is writing here; wait, or choose another folder") from None
    try:
        yield
    finally:
        # Removed while it is held: whoever opened it meanwhile sees that, and starts over.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()


def write_folder(
    folder: Path,
    writers: Mapping[str, Callable[[Path], object]],
    description: Mapping[str, Any],
    source: Path | None,
    progress: Progress,
    kept: Collection[str] = (),
    optional: Collection[str] = (),
) -> None:
    """Writes every file aside, and only then exchanges them for the earlier run's.

    Args:
        source: The recording, which is never removed.
        kept: Files of the earlier result that stay as they are.
        optional: Files that the result can do without. If one fails, the rest is saved before the error is raised.
    """
    stage, failures = folder / STAGE, []
    with locked(folder), writing_to(folder):
        check_folder(folder, writers, source, kept)
        earlier = (read_description(folder) or {}).get("files", {})
        digests = {name: earlier[name] for name in kept}
        stage.mkdir()
        try:
            for done, name in enumerate(sorted(writers, key=lambda name: name in optional)):
                progress("Writing", done, len(writers))
                try:
                    writers[name](stage / name)
                    digests[name] = sha256(stage / name)
                except Exception as error:
                    if name not in optional:
                        raise
                    (stage / name).unlink(missing_ok=True)
                    failures.append(f"{name} is missing: {_cause(error, stage / name)}")
            if failures:
                # Without its request, the result is not taken for done.
                warnings = [*description.get("warnings", ()), *failures]
                description = {**description, "warnings": warnings, "request": None}
            write_json(stage / RESULT_FILE, {**description, "files": digests})
        except OutputError as error:
            raise OutputError(str(error).replace(STAGE + os.sep, "")) from error
        finally:
            _settle(folder)
    if failures:
        raise OutputError(f"{folder}: has its tracks, but {'; '.join(failures)}")


def check_folder(folder: Path, names: Iterable[str], source: Path | None, kept: Collection[str] = ()) -> None:
    """Fails unless a result with these files can be written without loss."""
    check_writable(folder)
    with locked(folder), writing_to(folder):
        _settle(folder)
        ours = own_files(folder, but=kept)
        if source and source.is_file() and any(source.samefile(folder / name) for name in ours):
            raise OutputError(f"{source}: would be replaced by its own result; choose another output folder")
        for name in (*names, RESULT_FILE):
            if os.path.lexists(folder / name) and name not in ours:
                raise OutputError(
                    f"{folder / name}: is in the way, and lipsplit did not write it as it is now; "
                    "move it, or choose another output folder"
                )


def read_description(folder: Path) -> dict[str, Any] | None:
    """The folder's `result.json`, if lipsplit wrote it."""
    try:
        description = json.loads((folder / RESULT_FILE).read_bytes())
        return description if isinstance(description["files"], dict) and description["format_version"] else None
    except OSError, ValueError, KeyError, TypeError:
        return None


def own_files(folder: Path, but: Collection[str] = ()) -> list[str]:
    """The files that are still as lipsplit wrote them, with `result.json` last."""
    if (description := read_description(folder)) is None:
        return []
    digests = {name: digest for name, digest in description["files"].items() if name not in but}
    listed = [path for path in folder.iterdir() if path.name in digests and path.is_file()]
    return [path.name for path in listed if _digest(path, file_version(path)) == digests[path.name]] + [RESULT_FILE]


def is_complete(folder: Path) -> bool:
    description = read_description(folder)
    return description is not None and description["files"].keys() < set(own_files(folder))


@lru_cache(maxsize=256)
def _digest(path: Path, version: object) -> str:
    """An hour's tracks take seconds to hash, and one run asks several times."""
    return sha256(path)


def _cause(error: Exception, path: Path) -> str:
    if isinstance(error, LipsplitError):
        return str(error).replace(f"{path}:", "it")
    return getattr(error, "strerror", None) or first_line(error)


def _settle(folder: Path) -> None:
    """Moves a complete stage into place and drops any other, also one that a killed run left."""
    stage = folder / STAGE
    if staged := read_description(stage):
        kept = [name for name in staged["files"] if not (stage / name).exists()]
        for name in own_files(folder, but=kept):
            (folder / name).unlink()
        for path in sorted(stage.iterdir(), key=lambda path: path.name == RESULT_FILE):
            if not os.path.lexists(folder / path.name):
                path.rename(folder / path.name)
    if stage.exists():
        shutil.rmtree(stage)
