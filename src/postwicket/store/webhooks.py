"""Webhooks, and the log of what was sent to each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.inboxes import Scope
from postwicket.store.jobs import Job, jobs
from postwicket.store.rows import Page, Rows, belongs_to

Payload = Literal["full", "envelope"]
Status = Literal["pending", "succeeded", "failed"]


@dataclass(slots=True)
class Webhook:
    id: str
    key_id: str  # Its maker. Deliveries stop when that key ends.
    # What its maker could reach. No later edit widens it.
    only_inbox_id: str | None
    connected: bool
    created_at: int
    url: str
    events: list[str]
    sealed: str  # The signing secret and the custom headers.
    secret_hint: str
    header_names: list[str]
    inbox_ids: list[str] | None = None
    payload: Payload = "full"
    enabled: bool = True
    last_success_at: int | None = None
    last_failure_at: int | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.only_inbox_id, self.connected)


@dataclass(slots=True)
class Delivery:
    """One event for one webhook, as its latest attempt left it. It goes when the event does."""

    webhook_id: str
    event: int
    event_type: str
    status: Status = "pending"
    attempts: int = 0
    last_status_code: int | None = None
    last_error: str | None = None
    last_response_ms: int | None = None
    last_attempt_at: int | None = None
    next_attempt_at: int | None = None
    redelivered_at: int | None = None


webhooks = Rows(Webhook, "webhooks", "id")
deliveries = Rows(
    Delivery,
    "webhook_deliveries",
    "webhook_id event",
    belongs_to("webhook_id", "webhooks.id"),
    belongs_to("event", "events.seq"),
    sa.Index("webhook_deliveries_event", "event"),
    sa.Index("webhook_deliveries_status", "webhook_id", "status", "event"),
    sqlite_with_rowid=False,
)
_c = deliveries.c
_REPLACE = "DO UPDATE SET " + ", ".join(f"{n} = excluded.{n}" for n in deliveries.names[3:])
_COUNT = sa.select(sa.func.count()).where(
    _c.webhook_id == sa.bindparam("id"),
    _c.status == sa.bindparam("status"),
    _c.event > sa.bindparam("after"),
)
_FINISH = (
    jobs.table.delete()
    .where(jobs.c.id.in_(sa.bindparam("ids", expanding=True)))
    .where(jobs.c.lease.in_(sa.bindparam("leases", expanding=True)))
    .returning(jobs.c.id)
)


def save(conn: Conn, changed: Sequence[Delivery]) -> None:
    deliveries.add(conn, changed, _REPLACE)


def finish_jobs(conn: Conn, done: Collection[Job]) -> set[int]:
    """`jobs.finish` for many in one statement. Returns the ids of those that were still ours."""
    ids, leases = [job.id for job in done], list({job.lease for job in done})
    return {id for (id,) in conn.rows(_FINISH, ids=ids, leases=leases)} if done else set()


def count(conn: Conn, webhook_id: str, status: Status, after: int) -> int:
    return int(conn.scalar(_COUNT, id=webhook_id, status=status, after=after))


def log(
    conn: Conn, webhook_id: str, status: Status | None, cursor: str | None, limit: int
) -> Page[Delivery]:
    where = [_c.webhook_id == webhook_id, *([_c.status == status] if status else [])]
    return deliveries.page(conn, where, "event", cursor, limit)
