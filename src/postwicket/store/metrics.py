"""Counts of stored mail, for the metrics. Mail that was deleted no longer counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from postwicket.clock import MINUTE
from postwicket.store.bodies import bodies, raws
from postwicket.store.claims import Queue, claims, queues
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Scope, inboxes
from postwicket.store.messages import messages, tags
from postwicket.store.sending import suppressions
from postwicket.store.threads import threads

SLOT = 15 * MINUTE  # Every time zone's hours and days start on a quarter of an hour.
_m, _t = messages.c, tags.c


class Tally(NamedTuple):
    """How many messages of one slot are alike in these ways."""

    slot: int
    status: str
    left: bool
    blocked: bool
    failed_checks: bool
    messages: int


class Totals(NamedTuple):
    inboxes: int
    threads: int
    messages: int
    storage_bytes: int


class Backlog(NamedTuple):
    inbox_id: str
    started_at: int
    address: str
    depth: int
    in_flight: int
    dead_letters: int
    oldest_waiting_at: int | None


def _within(scope: Scope, inbox_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Like `scope.where`, for many rows: the inboxes are found once, not once for each row."""
    if scope.inbox_id:
        return scope.where(inbox_id)
    return (inbox_id + "").in_(sa.select(inboxes.c.id).where(scope.where(inboxes.c.id)))


def _count(conn: Conn, table: sa.FromClause, *where: sa.ColumnElement[bool]) -> int:
    return int(conn.scalar(sa.select(sa.func.count()).select_from(table).where(*where)))


def tallies(conn: Conn, scope: Scope, start: int, end: int) -> list[Tally]:
    rows = (
        sa.select(
            (_m.created_at // SLOT).label("slot"),
            _m.status,
            _m.sent_at.is_not(None).label("has_left"),
            (sa.func.coalesce(_m.held_reason, "") == "blocked").label("blocked"),
            (_m.auth == "fail").label("failed_checks"),
        )
        .where(_within(scope, _m.inbox_id), _m.created_at >= start, _m.created_at < end)
        .subquery()
    )
    return [Tally(*row) for row in conn.rows(sa.select(*rows.c, sa.func.count()).group_by(*rows.c))]


def _tagged(scope: Scope, tag: str, start: int, end: int) -> list[sa.ColumnElement[bool]]:
    return [_t.tag == tag, _within(scope, _t.inbox_id), _t.created_at >= start, _t.created_at < end]


def count_tagged(conn: Conn, scope: Scope, tag: str, start: int, end: int) -> int:
    return _count(conn, tags.table, *_tagged(scope, tag, start, end))


def bounce_details(conn: Conn, scope: Scope, start: int, end: int) -> list[str]:
    """What each recipient's server said."""
    query = sa.select(_m.delivery).join_from(
        tags.table, messages.table, _m.created_at == _t.created_at
    )
    found = conn.rows(query.where(*_tagged(scope, "status:bounced", start, end)))
    return [to["detail"] or "" for (all,) in found for to in all if to["outcome"] == "bounced"]


def totals(conn: Conn, scope: Scope) -> Totals:
    mine, size = _within(scope, _m.inbox_id), 0
    for blobs in (raws, bodies):
        length = sa.select(sa.func.sum(sa.func.length(blobs.c.packed)))
        size += int(conn.scalar(length.where(blobs.c.seq.in_(sa.select(_m.seq).where(mine)))) or 0)
    return Totals(
        _count(conn, inboxes.table, scope.where(inboxes.c.id)),
        _count(conn, threads.table, _within(scope, threads.c.inbox_id)),
        _count(conn, messages.table, mine),
        size,
    )


def count_suppressed(conn: Conn, scope: Scope) -> int:
    """Leaves out what was learnt through an inbox that is out of reach."""
    source = sa.exists().where(_m.id == suppressions.c.message_id, ~_within(scope, _m.inbox_id))
    return _count(conn, suppressions.table, *([] if scope.connected else [~source]))


def _backlog(conn: Conn, queue: Queue, address: str, without: Sequence[str]) -> Backlog:
    c = claims.c
    here = c.inbox_id == queue.inbox_id
    leased = sa.and_(c.lease_id.is_not(None), c.available_at > conn.now)
    admitted = sa.select(sa.func.count(), sa.func.min(c.created_at))
    unseen = sa.select(sa.func.count(), sa.func.min(_m.created_at)).where(
        _m.inbox_id == queue.inbox_id,
        _m.direction == "inbound",
        _m.created_at > queue.seen_to,
        _m.screening != "held",
        ~sa.exists().where(_t.tag.in_(without), _t.created_at == _m.created_at),
    )
    queries = (admitted.where(here, c.state == "open", ~c.held, ~leased), unseen)
    waiting = [conn.rows(query)[0] for query in queries]
    return Backlog(
        queue.inbox_id,
        queue.started_at,
        address,
        sum(count for count, _ in waiting),
        _count(conn, claims.table, here, c.state == "open", leased),
        _count(conn, claims.table, here, c.state == "dead"),
        min((oldest for _, oldest in waiting if oldest), default=None),
    )


def backlogs(conn: Conn, scope: Scope, without: Sequence[str]) -> Sequence[Backlog]:
    """Mail with a tag in `without` never joins a queue."""
    query = queues.select.add_columns(inboxes.c.address).join_from(queues.table, inboxes.table)
    rows = conn.rows(query.where(scope.where(queues.c.inbox_id)).order_by(queues.c.started_at))
    return [_backlog(conn, Queue(*row[:-1]), row[-1], without) for row in rows]
