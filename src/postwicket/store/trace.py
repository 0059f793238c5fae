"""The lookups of a trace that no other reader needs."""

from collections.abc import Collection

import sqlalchemy as sa

from postwicket.store.audit import Entry, entries
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Scope, inboxes
from postwicket.store.messages import Message, messages
from postwicket.store.rows import lists
from postwicket.store.threads import reference_key, references

# Refusals have no index of their senders and recipients, so the search for them is bounded.
SEARCHED_REFUSALS = 20_000
_REFUSAL = sa.text("action IN ('smtp.refused', 'send.refused', 'send.held')")
_c = entries.c
sa.Index("audit_refusals", _c.at, sqlite_where=_REFUSAL, postgresql_where=_REFUSAL)


def _newest(conn: Conn, scope: Scope, limit: int, *where: sa.ColumnElement[bool]) -> list[Entry]:
    mine = [_c.inbox_id == scope.inbox_id] if scope.inbox_id else []
    query = entries.select.where(*where, *mine).order_by((_c.at + 0).desc()).limit(limit)
    return entries.fetch(conn, query)


def about(conn: Conn, scope: Scope, refs: Collection[str], limit: int) -> list[Entry]:
    return _newest(conn, scope, limit, _c.ref.in_(refs))


def refusals(
    conn: Conn, scope: Scope, address: str, inbox_id: str | None, limit: int
) -> list[Entry]:
    """Those that name the address, and those of the inbox that has it."""
    newest = sa.select(_c.at).where(_REFUSAL).order_by(_c.at.desc()).limit(SEARCHED_REFUSALS)
    named = sa.or_(lists(_c.detail, address), _c.inbox_id + "" == (inbox_id or ""))
    return _newest(conn, scope, limit, _c.at.in_(newest.correlate(None)), named)


def by_rfc_id(conn: Conn, scope: Scope, rfc_message_id: str) -> list[Message]:
    ids = conn.rows(sa.select(inboxes.c.id).where(scope.where(inboxes.c.id)))
    keys = [reference_key(id, rfc_message_id) for (id,) in ids]
    chunks = (references.among(conn, "key", keys[n : n + 500]) for n in range(0, len(keys), 500))
    return messages.among(conn, "seq", [row.seq for rows in chunks for row in rows if row.seq])
