"""Results of earlier runs, keyed by what was measured and by the sound that it was measured on."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from lipsplit.errors import OutputError
from lipsplit.files import writing_to

FORMAT_VERSION = 1  # Part of every key. Raise it when a metric's arithmetic changes.
SAVE_EVERY_SECONDS = 2.0


def cache_key(*parts: str) -> bytes:
    return hashlib.sha256(json.dumps([FORMAT_VERSION, *parts]).encode()).digest()


class ScoreCache:
    """A store of JSON values. They are saved every few seconds, so a stopped run loses no more than that."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unsaved: list[tuple[bytes, str]] = []
        self._saved_at = time.monotonic()
        database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value TEXT NOT NULL)")

    def get(self, key: bytes) -> Any:
        row = self._database.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def put(self, key: bytes, value: Any) -> None:
        self._unsaved.append((key, json.dumps(value)))
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()


@contextmanager
def open_cache(path: Path | None) -> Iterator[ScoreCache]:
    """Without a path, a cache that lasts for this run."""
    if path is not None:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as database:
            cache = ScoreCache(database)
            try:
                yield cache
            finally:
                cache.save()
    except sqlite3.Error as error:
        raise OutputError(f"{path}: cannot be used as the cache ({error}); delete it, or pass cache=null") from error
