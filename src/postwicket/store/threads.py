"""Threads, and the Message-IDs that lead to them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.inboxes import Metadata, Scope
from postwicket.store.messages import messages, tags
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
    c = threads.c
    where = [scope.where(c.inbox_id), c.message_count > 0]  # Blocked mail is not counted.
    for label in only.labels:
        where.append(sa.or_(lists(c.labels, label), c.id.in_(_with_tags(f"label:{label}"))))
    if only.before is not None:
        where.append(c.last_message_at < only.before)
    if only.after is not None:
        where.append(c.last_message_at > only.after)
    if only.participant:
        people = sa.type_coerce(c.participants, sa.Text)
        where.append(people.contains(only.participant.strip().lower(), autoescape=True))
    if only.subject:
        where.append(c.subject_folded.contains(only.subject.casefold(), autoescape=True))
    return threads.page(conn, where, "last_message_at", cursor, limit, only.ascending)


def _with_tags(name: str) -> sa.Select[tuple[str]]:
    tagged = sa.select(tags.c.created_at).where(tags.c.tag == name)
    return sa.select(messages.c.thread_id).where(messages.c.created_at.in_(tagged))
