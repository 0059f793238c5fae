"""Alerts that are still to be given, and inboxes' own choices about them."""

from dataclasses import dataclass

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.rows import Rows, belongs_to


@dataclass(slots=True)
class Pending:
    target: str  # A channel's id, or a contact's address.
    at: int
    trigger: str
    kind: str
    inbox_id: str | None
    ref: str | None


@dataclass(slots=True)
class Override:
    inbox_id: str
    override: bool
    contacts: list[str]
    triggers: dict[str, bool] | None


pending = Rows(Pending, "pending_alerts", "target at")
overrides = Rows(Override, "alert_overrides", "inbox_id", belongs_to("inbox_id", "inboxes.id"))


def oldest(conn: Conn, target: str, limit: int) -> list[Pending]:
    query = pending.select.where(pending.c.target == target).order_by(pending.c.at)
    return pending.fetch(conn, query.limit(limit))


def forget(conn: Conn, target: str, stamps: list[int]) -> None:
    conn.run(
        pending.table.delete().where(sa.and_(pending.c.target == target, pending.c.at.in_(stamps)))
    )
