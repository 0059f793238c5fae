"""The event log. Each event is written with the change that it describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from postwicket.store import jobs
from postwicket.store.conn import Conn
from postwicket.store.prepared import Prepared
from postwicket.store.rows import Rows


@dataclass(slots=True)
class Event:
    """Holds ids, not content: readers render what it is about through the masked view."""

    seq: int  # A stamp: its time, and its place in commit order.
    type: str
    inbox_id: str | None = None
    ref: str | None = None  # The message or draft.
    data: dict[str, Any] | None = None


@dataclass(slots=True)
class Subscription:
    """Asks for a job of this kind for each matching event, in the event's own transaction.

    The job's `lane` is the subscription's id, its `ref` is what the event is about, and its
    payload is `{"event": seq}`.
    """

    id: str
    kind: str
    types: list[str]
    inbox_ids: list[str] | None = None  # None is every inbox, and the workspace's own events.

    def wants(self, event: Event) -> bool:
        return event.type in self.types and (
            self.inbox_ids is None or event.inbox_id in self.inbox_ids
        )


events = Rows(Event, "events", "seq", sa.Index("events_ref", "ref"))
subscriptions = Rows(Subscription, "subscriptions", "id")
_AFTER = Prepared(
    events.select.where(events.c.seq > sa.bindparam("seq"))
    .order_by(events.c.seq)
    .limit(sa.bindparam("limit"))
)


def emit(
    conn: Conn, type: str, inbox_id: str | None = None, ref: str | None = None, /, **data: Any
) -> None:
    add(conn, [Event(conn.stamp(), type, inbox_id, ref, data or None)])


def add(conn: Conn, new: Sequence[Event]) -> None:
    if not new:
        return
    events.add(conn, new)
    conn.signal("events")
    for event in new:
        conn.signal(f"inbox:{event.inbox_id}")
    work = [
        jobs.new(conn, s.kind, e.ref or e.inbox_id or s.id, lane=s.id, payload={"event": e.seq})
        for s in subscriptions.all(conn)
        for e in new
        if s.wants(e)
    ]
    jobs.add(conn, *work)


def after(conn: Conn, seq: int, limit: int) -> list[Event]:
    return events.fetch(conn, _AFTER, seq=seq, limit=limit)
