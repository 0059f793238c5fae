"""Where each run of an agent's tools has got to in waiting for mail."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.rows import Rows, belongs_to


@dataclass(slots=True)
class Cursors:
    """Each is the `created_at` of a message, and is exclusive."""

    run: str
    inbox_id: str
    touched_at: int
    mail: int
    codes: int  # Where the run began, until old marks give way to it.
    # The last code given out for each sender, and for each sender that was asked for.
    marks: dict[str, int] = field(default_factory=dict)


cursors = Rows(
    Cursors,
    "run_cursors",
    "run",
    belongs_to("inbox_id", "inboxes.id"),
    sa.Index("run_cursors_inbox", "inbox_id"),
    sa.Index("run_cursors_touched_at", "touched_at"),
)
_FORGET = cursors.table.delete().where(cursors.c.touched_at < sa.bindparam("before"))


def forget(conn: Conn, before: int) -> None:
    conn.run(_FORGET, before=before)
