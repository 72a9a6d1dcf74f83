"""The store: one SQLite file that holds every record, and the summary of every finished run.

Nothing in it is changed or deleted, and each write is one transaction. So a run that is killed
loses only the trial in hand, and two runs can share a file.
"""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from boostbench.errors import InputError
from boostbench.trials.record import Record, strict_json

FILE_NAME = "store.sqlite"
FORMAT_VERSION = 2

# Records are zlib-compressed JSON of a kilobyte or two, which would leave large pages half empty.
_SCHEMA = f"""
PRAGMA page_size = 512;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, status TEXT NOT NULL, record BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS records_by_key ON records (key);
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, summary BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS predictions (record INTEGER PRIMARY KEY, array BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_COLUMNS = "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
_LOCK_SECONDS = 60


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        """Open the folder's store, making both if need be. Without a folder it lives in memory."""
        self._path = folder / FILE_NAME if folder else ":memory:"
        with self._explained():
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=_LOCK_SECONDS, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def _prepare(self) -> None:
        """Make the tables in a new file. Leave alone any other file that is not a known store."""
        self._db.execute("BEGIN")  # so that another run cannot make the tables meanwhile
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        columns = self._db.execute(_COLUMNS).fetchall()
        is_new = isinstance(self._path, str) or self._path.stat().st_size == 0
        self._db.execute("COMMIT")
        self._version = version
        if is_new:
            self._upgrade()
        elif version > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has store format {version}, and this boostbench reads up to "
                f"{FORMAT_VERSION}; upgrade boostbench, or use another folder (--out)"
            )
        elif not {("records", "record"), ("runs", "summary")} <= set(columns):
            raise InputError(
                f"{self._path} is not a store of boostbench's; "
                "move it, or use another folder (--out)"
            )

    def _upgrade(self) -> None:
        """Add the tables that the file lacks. One that is only drawn from stays as it is."""
        if self._version < FORMAT_VERSION:
            with self._explained():
                self._db.executescript(_SCHEMA)
            self._version = FORMAT_VERSION

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def add(self, record: Record) -> None:
        self._upgrade()
        packed = zlib.compress(record.to_json().encode())
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            row = self._db.execute(
                "INSERT INTO records (key, status, record) VALUES (?, ?, ?)",
                (record.key, record.status, packed),
            ).lastrowid
            if record.predictions is not None:
                np.save(file := io.BytesIO(), record.predictions)
                self._db.execute("INSERT INTO predictions VALUES (?, ?)", (row, file.getvalue()))

    def find(self, key: str) -> Record | None:
        """The latest whole success under this key. A failure is kept, but never served."""
        self._upgrade()
        rows = self._query(
            "SELECT records.record, array FROM records LEFT JOIN predictions "
            "ON predictions.record = id WHERE key = ? AND status = 'ok' ORDER BY id DESC LIMIT 1",
            key,
        )
        for packed, array in rows:
            fields = self._unpacked(packed)
            if array is not None:
                return Record(**fields, predictions=np.load(io.BytesIO(array)))
            if "predictions" not in fields["trial"].get("collect", ()):
                return Record(**fields)
        return None

    def records(self) -> list[Record]:
        """Without their predictions."""
        rows = self._query("SELECT record FROM records ORDER BY id")
        return [Record(**self._unpacked(packed)) for (packed,) in rows]

    def add_run(self, kind: str, summary: Mapping[str, Any]) -> None:
        """Keep what a command prints with --json, which is all that its page is drawn from."""
        self._upgrade()
        packed = zlib.compress(strict_json(summary).encode())
        self._query("INSERT INTO runs (kind, summary) VALUES (?, ?)", kind, packed)

    def runs(self, kind: str) -> list[dict[str, Any]]:
        """The summaries of one kind of run, the latest first."""
        rows = self._query("SELECT summary FROM runs WHERE kind = ? ORDER BY id DESC", kind)
        return [self._unpacked(packed) for (packed,) in rows]

    def latest_run(self) -> tuple[str, dict[str, Any]] | None:
        """The kind and the summary of the run that finished last."""
        rows = self._query("SELECT kind, summary FROM runs ORDER BY id DESC LIMIT 1")
        return (rows[0][0], self._unpacked(rows[0][1])) if rows else None

    def _unpacked(self, packed: bytes) -> dict[str, Any]:
        with self._explained():
            return json.loads(zlib.decompress(packed))

    def _query(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError, zlib.error) as error:
            raise InputError(f"cannot use the store {self._path}: {error}") from error
