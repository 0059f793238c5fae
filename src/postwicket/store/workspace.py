"""Named values that belong to the whole workspace, such as the emergency stop."""

from dataclasses import dataclass
from typing import Any

from postwicket.store.conn import Conn
from postwicket.store.rows import Rows


@dataclass(slots=True)
class Entry:
    name: str
    value: dict[str, Any]


entries = Rows(Entry, "workspace", "name")


def get(conn: Conn, name: str) -> dict[str, Any] | None:
    entry = entries.get(conn, name=name)
    return entry.value if entry else None


def put(conn: Conn, name: str, value: dict[str, Any] | None) -> None:
    """None removes the entry."""
    if value is None:
        entries.delete(conn, name=name)
    else:
        entries.put(conn, Entry(name, value))
