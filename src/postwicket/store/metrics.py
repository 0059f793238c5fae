"""The metrics that describe the present: queues, inboxes and suppressions."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postwicket.store.claims import Queue, claims, queues
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Scope, inboxes
from postwicket.store.messages import messages, tags
from postwicket.store.sending import suppressions

_m, _t = messages.c, tags.c


class Backlog(NamedTuple):
    inbox_id: str
    started_at: int
    address: str
    depth: int
    in_flight: int
    dead_letters: int
    oldest_waiting_at: int | None


def _count(conn: Conn, table: sa.FromClause, *where: sa.ColumnElement[bool]) -> int:
    return int(conn.scalar(sa.select(sa.func.count()).select_from(table).where(*where)))


def count_inboxes(conn: Conn, scope: Scope) -> int:
    return _count(conn, inboxes.table, scope.where(inboxes.c.id))


def count_suppressed(conn: Conn, scope: Scope) -> int:
    """Leaves out what was learnt through an inbox that is out of reach."""
    beyond = _m.inbox_id.not_in(sa.select(inboxes.c.id).where(scope.where(inboxes.c.id)))
    source = sa.exists().where(_m.id == suppressions.c.message_id, beyond)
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
