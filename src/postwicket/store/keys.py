"""API keys. Only a hash of each secret is kept."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.rows import Page, Rows

Kind = Literal["person", "agent"]


@dataclass(slots=True)
class Key:
    id: str
    name: str
    kind: Kind
    digest: bytes
    hint: str
    inbox_id: str | None
    permissions: list[str] | None  # None is every permission, present and future: the owner's.
    created_at: int
    expires_at: int | None = None
    revoked_at: int | None = None


keys = Rows(
    Key,
    "keys",
    "id",
    sa.Index("keys_digest", "digest", unique=True),
    sa.Index("keys_inbox", "inbox_id"),
    sa.Index("keys_created_at", "created_at"),
)


def page(conn: Conn, cursor: str | None, limit: int) -> Page[Key]:
    return keys.page(conn, [], "created_at", cursor, limit)
