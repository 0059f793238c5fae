"""Copies a whole store into an empty one, in either database."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from postwicket import datadir
from postwicket.clock import system_clock
from postwicket.errors import Error
from postwicket.store import integrity, knowledge, schema
from postwicket.store.conn import Conn
from postwicket.store.engines import sqlite_engine
from postwicket.store.purge import EntryOf
from postwicket.store.search import knowledge_index, message_index
from postwicket.store.snapshot import failing_as
from postwicket.store.writer import counter

_BATCH_ROWS = 500
_BATCH_BYTES = 4 * 1024**2


@contextmanager
def filling(engine: sa.Engine) -> Iterator[Conn]:
    """One transaction on an empty store: it ends up whole, or stays empty."""
    schema.upgrade(engine)
    with failing_as(engine, "Cannot write the copy"), engine.connect() as sql:
        conn = Conn(sql, system_clock())
        conn.driver.execute("BEGIN")
        if conn.postgres:
            conn.driver.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        conn.run(counter.update(), last_stamp=0)  # From here, a server that starts must wait.
        if any(conn.rows(sa.select(table).limit(1)) for table in _tables()):
            message = "That database already holds a store. Create an empty one, and give its URL."
            raise Error(409, "store_exists", message)
        yield conn
        conn.run(counter.update(), last_stamp=conn.last_stamp)
        conn.driver.execute("COMMIT")


@contextmanager
def new_file(folder: Path) -> Iterator[Path]:
    """Where to write a SQLite store, which gets its real name only once it is whole."""
    draft = folder / f"unfinished-{os.getpid()}.db"
    try:
        draft.touch(0o600)
        yield draft
        draft.rename(folder / datadir.DATABASE)
    finally:
        for suffix in ("", "-wal", "-shm", "-journal"):
            draft.with_name(draft.name + suffix).unlink(missing_ok=True)


def to_file(source: Conn, path: Path, entry_of: EntryOf) -> None:
    if source.postgres:
        with filling(sqlite_engine(path)) as target:
            copy(source, target, entry_of)
    else:  # Page by page: quick, and it keeps what can be kept of a damaged store.
        with (
            failing_as(source.sql.engine, "Cannot write the copy"),
            closing(sqlite3.connect(path)) as file,
        ):
            source.driver.backup(file)


def copy(source: Conn, target: Conn, entry_of: EntryOf) -> None:
    """Every table as it is. The search indexes differ by database, so they are built anew."""
    for table in _tables():
        names = '", "'.join(table.c.keys())
        for rows in _batches(source, table, f'SELECT "{names}" FROM {table.name}'):
            target.insert(f'INSERT INTO {table.name} ("{names}")', rows)
    target.last_stamp = source.scalar(sa.select(counter.c.last_stamp))
    target.run(counter.update(), last_stamp=target.last_stamp)
    for batch in integrity.all_messages(source):
        for message in batch:
            content = integrity.content(source, message)
            if entry := content and entry_of(message, content):
                message_index.add(target, [entry])
    for document in knowledge.documents.all(source):
        knowledge_index.add(target, knowledge.entries_of(document))
    if target.postgres:  # Until it has counted the rows, it plans as for empty tables.
        for name in (*(table.name for table in _tables()), message_index.name):
            target.driver.execute(f"ANALYZE {name}")


def _tables() -> list[sa.Table]:
    """Parents before the rows that belong to them."""
    return [table for table in schema.tables().sorted_tables if table is not counter]


def _batches(conn: Conn, table: sa.Table, query: str) -> Iterator[list[Sequence[Any]]]:
    """Rows are read one by one, because each may be a mail of 25 MB."""
    booleans = [i for i, column in enumerate(table.c) if isinstance(column.type, sa.Boolean)]
    with failing_as(conn.sql.engine, "Cannot read the store"):
        cursor = conn.driver.cursor()
        rows = cursor.stream(query, binary=True) if conn.postgres else cursor.execute(query)
        batch: list[Sequence[Any]] = []
        size = 0
        for row in map(list, rows):
            for i in booleans:  # SQLite has 0 and 1, which PostgreSQL does not take.
                row[i] = None if row[i] is None else bool(row[i])
            batch.append(row)
            size += sum(len(value) for value in row if isinstance(value, (str, bytes)))
            if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch
