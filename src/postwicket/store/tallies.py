"""Counts for the review page. Each follows one index, and loads no message."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from postwicket.clock import DAY
from postwicket.store.conn import Conn
from postwicket.store.drafts import WAITING, drafts
from postwicket.store.inboxes import Scope
from postwicket.store.messages import tags

MAX_WAITING = 1000


@cache
def _waiting(bound: bool) -> sa.Select[Any]:
    def count(inbox: sa.ColumnElement[Any], awaits: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
        mine = inbox == sa.bindparam("inbox_id") if bound else Scope().where(inbox)
        some = sa.select(inbox).where(awaits, mine).limit(MAX_WAITING).subquery()
        return sa.select(sa.func.count()).select_from(some).scalar_subquery()

    mail = count(tags.c.inbox_id, tags.c.tag == "attention")
    return sa.select(mail + count(drafts.c.inbox_id, drafts.c.status.in_(WAITING)))


def waiting(conn: Conn, inbox_id: str | None) -> int:
    """How many messages and drafts await a person, up to `MAX_WAITING`."""
    return min(int(conn.scalar(_waiting(bool(inbox_id)), inbox_id=inbox_id)), MAX_WAITING)


@cache
def _by_day(bound: bool, days: int) -> sa.Select[Any]:
    # A count for each day's stretch takes a tenth of the time of GROUP BY, which sorts every row.
    at, start = tags.c.created_at, sa.bindparam("start", type_=sa.BigInteger)
    count = sa.select(sa.func.count()).where(tags.c.tag == sa.bindparam("tag"))
    if bound:
        count = count.where(tags.c.inbox_id == sa.bindparam("inbox_id"))
    stretches = (
        count.where(at >= start + day * DAY, at < start + (day + 1) * DAY) for day in range(days)
    )
    return sa.select(*(stretch.scalar_subquery() for stretch in stretches))


def by_day(conn: Conn, tag: str, inbox_id: str | None, start: int, days: int) -> Sequence[int]:
    """How many messages with this tag came on each of the days from `start`."""
    query = _by_day(bool(inbox_id), days)
    return tuple(conn.rows(query, tag=tag, inbox_id=inbox_id, start=start)[0])
