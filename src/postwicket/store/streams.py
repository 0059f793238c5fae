"""What the event stream reads: its single-use tokens, and a filtered stretch of the log."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.events import Event, events
from postwicket.store.inboxes import Scope
from postwicket.store.prepared import Prepared
from postwicket.store.rows import Rows


@dataclass(slots=True)
class Token:
    digest: bytes
    key_digest: bytes
    expires_at: int


@dataclass(frozen=True, slots=True)
class Selection:
    scope: Scope
    types: tuple[str, ...]
    inbox_ids: tuple[str, ...] = ()  # Empty: all in the scope, and the workspace's own events.


tokens = Rows(Token, "stream_tokens", "digest", sa.Index("stream_tokens_expiry", "expires_at"))
_c = events.c
_NEWEST = Prepared(sa.select(sa.func.max(_c.seq)))
_LAPSED = tokens.table.delete().where(tokens.c.expires_at <= sa.bindparam("now"))


def add_token(conn: Conn, token: Token) -> None:
    conn.run(_LAPSED, now=conn.now)
    tokens.add(conn, [token])


def newest(conn: Conn) -> int:
    return conn.scalar(_NEWEST) or 0


def _selected(chosen: Selection) -> sa.Select[Any]:
    # An expired inbox has no row left, and was never a connected mailbox.
    anywhere = sa.or_(
        _c.inbox_id.is_(None), _c.type == "inbox.expired", chosen.scope.where(_c.inbox_id)
    )
    return events.select.where(
        _c.seq > sa.bindparam("after"),
        _c.seq <= sa.bindparam("upto"),
        _c.type.in_(chosen.types),
        _c.inbox_id.in_(chosen.inbox_ids) if chosen.inbox_ids else anywhere,
    ).limit(sa.bindparam("limit"))


@lru_cache(maxsize=4096)
def _oldest_first(chosen: Selection) -> Prepared:
    return Prepared(_selected(chosen).order_by(_c.seq))


def between(conn: Conn, chosen: Selection, after: int, upto: int, limit: int) -> list[Event]:
    return events.fetch(conn, _oldest_first(chosen), after=after, upto=upto, limit=limit)


def latest(conn: Conn, chosen: Selection, after: int, upto: int, limit: int) -> list[int]:
    """The stamps of the last events in that stretch, newest first."""
    query = _selected(chosen).with_only_columns(_c.seq).order_by(_c.seq.desc())
    return [seq for (seq,) in conn.rows(query, after=after, upto=upto, limit=limit)]
