"""Running counts of each inbox's mail, so that metrics read no message."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from postwicket.clock import MINUTE
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Scope, inboxes
from postwicket.store.rows import Rows

SLOT = 15 * MINUTE  # Every time zone's hours and days start on a quarter of an hour.
TOTAL = -1  # The slot of counts that belong to no time.
Place = tuple[str, int, str]  # An inbox's id, a slot and what is counted.


@dataclass(slots=True)
class Count:
    inbox_id: str
    slot: int
    name: str
    amount: int


counts = Rows(Count, "counts", "inbox_id slot name", sqlite_with_rowid=False)


def apply(conn: Conn, changes: Mapping[Place, int]) -> None:
    rows = [Count(*place, amount) for place, amount in changes.items() if amount]
    counts.add(conn, rows, "DO UPDATE SET amount = counts.amount + excluded.amount")
    for row in rows:
        if row.amount < 0:
            counts.delete(conn, inbox_id=row.inbox_id, slot=row.slot, name=row.name, amount=0)


def between(conn: Conn, scope: Scope, first: int, last: int) -> Counter[tuple[int, str]]:
    """By slot and name, summed over the scope."""
    c = counts.c
    reachable = c.inbox_id.in_(sa.select(inboxes.c.id).where(scope.where(inboxes.c.id)))
    query = sa.select(c.slot, c.name, sa.func.sum(c.amount)).group_by(c.slot, c.name)
    rows = conn.rows(query.where(reachable, c.slot.between(first, last)))
    return Counter({(slot, name): int(amount) for slot, name, amount in rows})
