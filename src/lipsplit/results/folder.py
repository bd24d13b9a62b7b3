"""Replacing an earlier result in a folder that may also hold the user's own files.

`result.json` lists the files that came with it, with their checksums. Only a file that still matches is ours.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from lipsplit.errors import OutputError
from lipsplit.files import check_writable, sha256, write_json, writing_to
from lipsplit.progress import Progress

RESULT_FILE = "result.json"
STAGE = ".lipsplit-partial"


def write_folder(
    folder: Path,
    writers: Mapping[str, Callable[[Path], object]],
    description: Mapping[str, Any],
    source: Path,
    progress: Progress,
) -> None:
    """Writes every file aside, and only then exchanges them for the earlier run's. `source` is never removed."""
    check_folder(folder, writers, source)
    stage, was_there = folder / STAGE, folder.exists()
    with writing_to(folder):
        stage.mkdir(parents=True)
        try:
            for done, (name, write) in enumerate(writers.items()):
                progress("Writing", done, len(writers))
                write(stage / name)
            write_json(stage / RESULT_FILE, {**description, "files": {name: sha256(stage / name) for name in writers}})
        finally:
            _settle(folder)
            if not was_there and not any(folder.iterdir()):
                folder.rmdir()


def check_folder(folder: Path, names: Iterable[str], source: Path) -> None:
    """Fails unless a result with these files can be written without loss."""
    check_writable(folder)
    with writing_to(folder):
        _settle(folder)
        ours = own_files(folder)
        if any(source.is_file() and source.samefile(folder / name) for name in ours):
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


def own_files(folder: Path) -> list[str]:
    if (description := read_description(folder)) is None:
        return []
    listed = [path for path in folder.iterdir() if path.name in description["files"] and path.is_file()]
    return [path.name for path in listed if sha256(path) == description["files"][path.name]] + [RESULT_FILE]


def is_complete(folder: Path) -> bool:
    description = read_description(folder)
    return description is not None and description["files"].keys() < set(own_files(folder))


def _settle(folder: Path) -> None:
    """Moves a complete stage into place and drops any other, also one that a killed run left."""
    stage = folder / STAGE
    if (stage / RESULT_FILE).exists():
        for name in own_files(folder):
            (folder / name).unlink()
        for path in sorted(stage.iterdir(), key=lambda path: path.name == RESULT_FILE):
            if not os.path.lexists(folder / path.name):
                path.rename(folder / path.name)
    if stage.exists():
        shutil.rmtree(stage)
