"""How each database is opened."""

import os
import sqlite3
from pathlib import Path

import sqlalchemy as sa

from postwicket import datadir
from postwicket.errors import Error, invalid
from postwicket.settings import Settings

_PRAGMAS = (
    "busy_timeout = 30000",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",  # Or each savepoint journals its pages to a file.
    "cache_size = -8000",
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 67108864",
)
# We issue BEGIN ourselves, and parameters are mail, which never belongs in an error.
_OPTIONS = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True, "poolclass": sa.NullPool}
MOVED = f"{datadir.DATABASE}.moved"


def open_engine(settings: Settings) -> sa.Engine:
    if settings.database_url:
        return postgres_engine(settings.database_url.get_secret_value())
    if (settings.data / MOVED).exists() and not (settings.data / datadir.DATABASE).exists():
        # An empty store in its place would refuse every recipient, and the mail would bounce.
        message = f"The store in {settings.data} moved to PostgreSQL. Set POSTWICKET_DATABASE_URL."
        raise Error(409, "store_moved", message)
    return sqlite_engine(settings.data / datadir.DATABASE)


def reading_engine(settings: Settings) -> sa.Engine:
    """For a store that must exist already, and must stay as it is."""
    if settings.database_url:
        return open_engine(settings)
    path = (settings.data / datadir.DATABASE).absolute()
    if not path.is_file():
        open_engine(settings)
        raise Error(404, "not_found", f"There is no store in {settings.data}.")

    def connect() -> sqlite3.Connection:
        # On closing, a writable connection folds a log that it found into the file, and a
        # read-only one leaves behind the log that it made.
        mode = "ro" if path.with_name(f"{path.name}-wal").exists() else "rw"
        connection = sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=30)
        connection.execute("PRAGMA query_only = ON")
        return connection

    return sa.create_engine("sqlite://", creator=connect, **_OPTIONS)


def sqlite_engine(path: Path) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        if not path.exists():  # SQLite gives its journal files the mode of this one.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(path, check_same_thread=False, cached_statements=512)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    return sa.create_engine("sqlite://", creator=connect, **_OPTIONS)


def postgres_engine(url: str) -> sa.Engine:
    if not url.startswith(("postgresql://", "postgres://")):
        raise invalid("POSTWICKET_DATABASE_URL must start with postgresql://.", "invalid_setting")
    try:
        import psycopg
    except ImportError:
        raise invalid(
            "PostgreSQL needs the `postgres` extra. Install it.", "invalid_setting"
        ) from None

    def connect() -> psycopg.Connection:
        connection = psycopg.connect(
            url, autocommit=True, connect_timeout=10, keepalives_idle=15, client_encoding="utf8"
        )
        # A node that freezes inside a write must not keep the others from writing.
        connection.execute("SET idle_in_transaction_session_timeout = '30s'")
        return connection

    return sa.create_engine(
        "postgresql+psycopg://", creator=connect, paramstyle="format", **_OPTIONS
    )
