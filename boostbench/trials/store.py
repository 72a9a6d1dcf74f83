"""The store: one SQLite file that holds every record, and the summary of every finished run.

A run changes and deletes nothing in it, and each write is one transaction. So a run that is killed
loses only the trial in hand, and two runs can share a file.
"""

import io
import json
import lzma
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import starmap
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from boostbench.errors import InputError
from boostbench.trials.record import Record, ResultTable, strict_json
from boostbench.trials.upgrade import upgraded

FILE_NAME = "store.sqlite"
FORMAT_VERSION = 2

# Records are zlib-compressed JSON of a kilobyte or two, which would leave large pages half empty.
_SCHEMA = f"""
PRAGMA page_size = 512;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, status TEXT NOT NULL, record BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, summary BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS predictions (record INTEGER PRIMARY KEY, array BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS results (
    run INTEGER NOT NULL, record INTEGER NOT NULL,
    entrant TEXT, "table" TEXT, "case" TEXT, split TEXT, repeat INTEGER
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_COLUMNS = "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
_PLACES = ("entrant", "table", "case", "split", "repeat")
_LOCK_SECONDS = 60


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        """Open the folder's store, making both if need be. Without a folder it lives in memory."""
        self._path = folder / FILE_NAME if folder else ":memory:"
        self._archived: dict[int, bytes] = {}  # by id, once one of them is read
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
            self._add_tables()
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

    def _add_tables(self) -> None:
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

    def add(self, record: Record) -> Record:
        """The record as it will be served, so that a resumed run sums up the very same values."""
        with self._transaction():
            self._db.execute("CREATE INDEX IF NOT EXISTS records_by_key ON records (key)")
            row = self._db.execute(
                "INSERT INTO records (key, status, record) VALUES (?, ?, ?)",
                (record.key, record.status, _packed(record.stored_fields())),
            ).lastrowid
            if record.predictions is not None:
                np.save(file := io.BytesIO(), record.predictions)
                self._db.execute("INSERT INTO predictions VALUES (?, ?)", (row, file.getvalue()))
        return replace(record.as_stored(), id=row)

    def find(self, key: str, serves: Callable[[Record], bool] = bool) -> Record | None:
        """The latest success under this key that serves. A failure is kept, but never served."""
        query = "SELECT id, record FROM records WHERE key = ? AND status = 'ok' ORDER BY id DESC"
        for record in filter(serves, starmap(self._record, self._query(query, key))):
            record = self._with_predictions(record)
            if record.predictions is not None or "predictions" not in record.trial["collect"]:
                return record
        return None

    def records(self) -> list[Record]:
        """Without their predictions."""
        return list(
            starmap(self._record, self._query("SELECT id, record FROM records ORDER BY id"))
        )

    def add_run(self, kind: str, summary: Mapping[str, Any], table: Sequence[Record] = ()) -> None:
        """Keep a run's table of results, and the summary of it that its page is drawn from."""
        with self._transaction():
            insert = "INSERT INTO runs (kind, summary) VALUES (?, ?)"
            run = self._db.execute(insert, (kind, _packed(summary))).lastrowid
            rows = [(run, each.id, *attrgetter(*_PLACES)(each)) for each in table]
            self._db.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def results(self) -> ResultTable:
        """The latest run's, with their predictions."""
        self._add_tables()
        rows = self._query(
            'SELECT id, records.record, entrant, "table", "case", split, repeat FROM results '
            "JOIN records ON id = results.record WHERE run = (SELECT max(id) FROM runs) "
            "ORDER BY results.rowid"
        )
        return ResultTable(
            self._with_predictions(
                replace(self._record(row, packed), **dict(zip(_PLACES, place, strict=True)))
            )
            for row, packed, *place in rows
        )

    def runs(self, kind: str) -> list[dict[str, Any]]:
        """The summaries of one kind of run, the latest first."""
        rows = self._query("SELECT summary FROM runs WHERE kind = ? ORDER BY id DESC", kind)
        return [self._unpacked(kind, packed) for (packed,) in rows]

    def latest_run(self) -> tuple[str, dict[str, Any]] | None:
        """The kind and the summary of the run that finished last."""
        rows = self._query("SELECT kind, summary FROM runs ORDER BY id DESC LIMIT 1")
        return (rows[0][0], self._unpacked(*rows[0])) if rows else None

    def compact(self) -> None:
        """Drop the predictions, and compress all records together, since they are much alike."""
        with self._transaction():
            rows = self._query("SELECT id, record FROM records ORDER BY id")
            lines = (b"%d %s\n" % (row, self._text(row, packed)) for row, packed in rows)
            archive = lzma.compress(b"".join(lines), preset=6 | lzma.PRESET_EXTREME)
            self._db.execute("CREATE TABLE IF NOT EXISTS archive (records BLOB NOT NULL)")
            self._db.execute("DELETE FROM archive")
            self._db.execute("INSERT INTO archive VALUES (?)", (archive,))
            self._db.execute("UPDATE records SET record = x''")
            self._db.execute("DELETE FROM predictions")
            self._db.execute("DROP INDEX IF EXISTS records_by_key")  # until a run adds a record
        self._query("VACUUM")

    def _record(self, row: int, packed: bytes) -> Record:
        with self._explained():
            return Record(**upgraded("record", json.loads(self._text(row, packed))), id=row)

    def _text(self, row: int, packed: bytes) -> bytes:
        """A record's JSON. That of an empty row is in the archive."""
        if packed:
            return zlib.decompress(packed)
        if row not in self._archived:
            for (archive,) in self._query("SELECT records FROM archive"):
                lines = (line.split(b" ", 1) for line in lzma.decompress(archive).splitlines())
                self._archived = {int(number): text for number, text in lines}
        if row not in self._archived:
            raise sqlite3.DatabaseError(f"record {row} is missing from its archive")
        return self._archived[row]

    def _with_predictions(self, record: Record) -> Record:
        self._add_tables()
        for (array,) in self._query("SELECT array FROM predictions WHERE record = ?", record.id):
            return replace(record, predictions=np.load(io.BytesIO(array)))
        return record

    def _unpacked(self, kind: str, packed: bytes) -> dict[str, Any]:
        with self._explained():
            return upgraded(kind, json.loads(zlib.decompress(packed)))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._add_tables()
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _query(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"cannot use the store {self._path}: {error}") from error


def _packed(fields: Mapping[str, Any]) -> bytes:
    """With its format, since a later release adds its own rows to an earlier one's file."""
    return zlib.compress(strict_json({**fields, "store_format": FORMAT_VERSION}).encode())
