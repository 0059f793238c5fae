"""Figures for monitoring. They are counted when asked for, so mail pays nothing for them."""

from typing import NamedTuple

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.events import events
from postwicket.store.jobs import PARKED, jobs


class Backlog(NamedTuple):
    kind: str
    total: int
    due: int  # A job that is running is not due: its `due_at` is when its lease ends.
    parked: int
    earliest: int


def backlogs(conn: Conn) -> list[Backlog]:
    at, count = jobs.c.due_at, sa.func.count()
    due, parked = count.filter(at <= conn.now), count.filter(at == PARKED)
    query = sa.select(jobs.c.kind, count, due, parked, sa.func.min(at)).group_by(jobs.c.kind)
    return [Backlog(*row) for row in conn.rows(query)]


def events_after(conn: Conn, seq: int) -> list[tuple[str, int, int]]:
    """For each type, how many there are and the stamp of the last."""
    c = events.c
    query = sa.select(c.type, sa.func.count(), sa.func.max(c.seq)).where(c.seq > seq)
    return [(type, count, last) for type, count, last in conn.rows(query.group_by(c.type))]


def stored_bytes(conn: Conn) -> int:
    if conn.postgres:
        return int(conn.scalar(sa.text("SELECT pg_database_size(current_database())")))
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(conn.scalar(sa.text(size)))
