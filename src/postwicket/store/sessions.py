"""Sessions of the review page, and the one-time links that start them. Only hashes are kept."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.rows import Rows

Kind = Literal["link", "session"]


@dataclass(slots=True)
class Session:
    digest: bytes
    kind: Kind
    key_digest: bytes  # Not the key's id: the owner's key keeps its id when it is replaced.
    expires_at: int


sessions = Rows(Session, "sessions", "digest", sa.Index("sessions_expiry", "expires_at"))


def drop_expired(conn: Conn) -> None:
    conn.run(sessions.table.delete().where(sessions.c.expires_at <= conn.now))
