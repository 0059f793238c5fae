"""Inboxes, and which of them a caller can reach."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.rows import Page, Rows, has_metadata

Metadata = dict[str, str | int | float | bool | None]
Approval = Literal["off", "new_recipients", "all"]


@dataclass(slots=True)
class Inbox:
    id: str
    address: str
    created_at: int
    # Hosted: our own address. Connected: someone's mailbox. Alias: a plus-address of one.
    source: Literal["hosted", "connected", "alias"] = "hosted"
    display_name: str | None = None
    client_id: str | None = None
    metadata: Metadata = field(default_factory=dict)
    daily_send_limit: int | None = None
    approval: Approval = "off"
    triage: bool = False
    triage_every: int | None = None  # Seconds between runs; None runs on arrival.
    auto_reply: bool = False
    promotions_filter: bool = False
    expires_at: int | None = None
    paused_at: int | None = None
    paused_reason: str | None = None
    paused_by_person: bool = False
    deleted_at: int | None = None
    private: bool = False  # The server's own, for alerts: unlisted, and out of agents' reach.

    def is_gone(self, now: int) -> bool:
        return self.deleted_at is not None or (self.expires_at or now + 1) <= now


inboxes = Rows(
    Inbox,
    "inboxes",
    "id",
    sa.Index("inboxes_address", "address", unique=True),
    sa.Index("inboxes_client_id", "client_id", unique=True),
    sa.Index("inboxes_created_at", "created_at"),
)


@dataclass(frozen=True, slots=True)
class Scope:
    """One inbox, or all of them with or without the connected mailboxes."""

    inbox_id: str | None = None
    connected: bool = True

    def covers(self, inbox: Inbox) -> bool:
        if self.inbox_id:
            return inbox.id == self.inbox_id
        return self.connected or not (inbox.source == "connected" or inbox.private)

    def where(self, inbox_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        """The same rule in SQL, for a column of inbox ids."""
        if self.inbox_id:
            return inbox_id == self.inbox_id
        owner = inboxes.table.alias()
        reachable = sa.exists().where(owner.c.id == inbox_id, owner.c.deleted_at.is_(None))
        shared = (owner.c.source != "connected", ~owner.c.private)
        return reachable if self.connected else reachable.where(*shared)


def page(
    conn: Conn,
    scope: Scope,
    temporary: bool | None,
    metadata: Mapping[str, str],
    address: str | None,
    cursor: str | None,
    limit: int,
) -> Page[Inbox]:
    c = inboxes.c
    where = [scope.where(c.id), ~c.private, sa.or_(c.expires_at.is_(None), c.expires_at > conn.now)]
    where += [has_metadata(c.metadata, name, value) for name, value in metadata.items()]
    if address:
        where.append(c.address == address)
    if temporary is not None:
        where.append(c.expires_at.is_not(None) if temporary else c.expires_at.is_(None))
    return inboxes.page(conn, where, "created_at", cursor, limit)
