"""Threads, and the Message-IDs that lead to them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.inboxes import Metadata, Scope
from postwicket.store.messages import messages, tags
from postwicket.store.prepared import Prepared
from postwicket.store.rows import Page, Rows, belongs_to, lists


@dataclass(slots=True)
class Thread:
    id: str
    inbox_id: str
    subject: str | None  # Masked while the first message is held.
    subject_folded: str
    created_at: int
    last_message_at: int
    message_count: int = 0
    participants: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    metadata: Metadata = field(default_factory=dict)


@dataclass(slots=True)
class Reference:
    """A Message-ID that an inbox has seen, as a message's own or among its references."""

    key: int
    thread_id: str
    seq: int | None  # The message that has this id, if it is here.


@dataclass(slots=True)
class Label:
    """A thread's own label again, where an index can find it."""

    label: str
    thread_id: str


threads = Rows(
    Thread,
    "threads",
    "id",
    sa.Index("threads_inbox", "inbox_id", "last_message_at"),
    sa.Index("threads_activity", "last_message_at"),
)
references = Rows(
    Reference,
    "message_ids",
    "key",
    belongs_to("thread_id", "threads.id"),
    sa.Index("message_ids_thread", "thread_id"),
)
labels = Rows(
    Label,
    "thread_labels",
    "label thread_id",
    belongs_to("thread_id", "threads.id"),
    sa.Index("thread_labels_thread", "thread_id"),
)
_FEW = 1000


def relabel(conn: Conn, thread: Thread, wanted: list[str]) -> None:
    labels.delete(conn, thread_id=thread.id)
    labels.add(conn, [Label(label, thread.id) for label in wanted])
    threads.update(conn, thread, labels=wanted)


def reference_key(inbox_id: str, message_id: str) -> int:
    digest = hashlib.blake2b(f"{inbox_id}{message_id}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def save(conn: Conn, changed: Sequence[Thread], seen: Sequence[Reference]) -> None:
    moved = ("last_message_at", "message_count", "participants")
    threads.add(conn, changed, f"DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in moved)}")
    references.add(conn, seen, "DO UPDATE SET seq = coalesce(message_ids.seq, excluded.seq)")


@dataclass(frozen=True, slots=True)
class Filter:
    labels: Sequence[str] = ()
    before: int | None = None
    after: int | None = None
    participant: str | None = None
    subject: str | None = None
    ascending: bool = False


def page(conn: Conn, scope: Scope, only: Filter, cursor: str | None, limit: int) -> Page[Thread]:
    """A label may be the thread's or a message's. A participant may be a piece of an address."""
    c = threads.c
    where = [c.message_count > 0]  # Blocked mail is not counted.
    few: list[set[str] | None] = []
    for label in only.labels:
        own = sa.select(labels.c.thread_id).where(labels.c.label == label)
        few.append(_if_few(conn, own, _tagged(scope, f"label:{label}")))
        on_a_message = _tagged(scope, f"label:{label}").where(messages.c.thread_id == c.id)
        where.append(sa.or_(lists(c.labels, label), on_a_message.exists()))
    if who := (only.participant or "").strip().lower():
        if re.fullmatch(r"[^@]+@.+\..+", who):
            few.append(
                _if_few(conn, *(_tagged(scope, f"{r}:{who}") for r in ("from", "to", "with")))
            )
            where.append(lists(c.participants, who))
        else:
            where.append(sa.type_coerce(c.participants, sa.Text).contains(who, autoescape=True))
    if only.before is not None:
        where.append(c.last_message_at < only.before)
    if only.after is not None:
        where.append(c.last_message_at > only.after)
    if only.subject:
        where.append(c.subject_folded.contains(only.subject.casefold(), autoescape=True))
    # What is rare is looked up by id. What is common is soon met in order of activity.
    if (ids := next((found for found in few if found is not None), None)) is None:
        where.append(scope.where(c.inbox_id))
    else:
        where += [c.id.in_(ids), scope.where(c.inbox_id + "")]
    return threads.page(conn, where, "last_message_at", cursor, limit, only.ascending)


def _tagged(scope: Scope, name: str) -> sa.Select[Any]:
    tagged = sa.select(messages.c.thread_id).join(
        tags.table, tags.c.created_at == messages.c.created_at
    )
    return tagged.where(
        tags.c.tag == name, *([tags.c.inbox_id == scope.inbox_id] if scope.inbox_id else [])
    )


def _if_few(conn: Conn, *queries: sa.Select[Any]) -> set[str] | None:
    ids = [id for query in queries for (id,) in conn.rows(query.limit(_FEW))]
    return set(ids) if len(ids) < _FEW else None


_m = messages.c
_OUTLINE = Prepared(
    sa.select(_m.id)
    .where(_m.thread_id == sa.bindparam("thread_id"))
    .where(_m.held_reason.is_distinct_from("blocked") | (_m.id == sa.bindparam("also")))
    # A mailbox's inbox and sent folder are read one after the other, not in the mail's order.
    .order_by(
        sa.func.coalesce(_m.received_at, sa.case((_m.sent_at < _m.seq, _m.sent_at), else_=_m.seq)),
        _m.seq,
    )
)


def outline(conn: Conn, thread_id: str, also: str = "") -> list[str]:
    """The ids of a thread's messages, oldest first. Of blocked mail, it has only `also`."""
    return [id for (id,) in conn.rows(_OUTLINE, thread_id=thread_id, also=also)]
