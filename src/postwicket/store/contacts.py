"""The people and senders that mail came from or went to."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.inboxes import Metadata
from postwicket.store.rows import Rows

Kind = Literal["person", "automated", "sales", "unknown"]


@dataclass(slots=True)
class Contact:
    id: str
    address: str
    domain: str
    name: str | None
    kind: Kind
    first_seen_at: int
    last_seen_at: int  # A stamp of its own, so that it can be a cursor.
    message_count: int = 1
    name_source: Literal["auto", "manual"] = "auto"
    kind_source: Literal["auto", "manual"] = "auto"
    notes: str | None = None
    labels: list[str] = field(default_factory=list)
    metadata: Metadata = field(default_factory=dict)


contacts = Rows(Contact, "contacts", "id", sa.Index("contacts_activity", "last_seen_at"))

_SEEN_AGAIN = """DO UPDATE SET
    last_seen_at = excluded.last_seen_at,
    message_count = contacts.message_count + excluded.message_count,
    name = CASE WHEN contacts.name_source = 'manual' THEN contacts.name
        ELSE coalesce(contacts.name, excluded.name) END,
    kind = CASE WHEN contacts.kind_source = 'auto' AND excluded.kind = 'person' THEN 'person'
        ELSE contacts.kind END"""


def id_of(address: str) -> str:
    """An address always has the same id, so storing a message needs no lookup."""
    text = hashlib.blake2b(address.encode(), digest_size=16).hexdigest()
    return f"{text[:8]}-{text[8:12]}-8{text[13:16]}-a{text[17:20]}-{text[20:]}"


def note(conn: Conn, seen: Sequence[tuple[str, str | None, Kind]]) -> None:
    """Count one message for each (address, name, kind)."""
    merged: dict[str, Contact] = {}
    for address, name, kind in seen:
        if contact := merged.get(address):
            contact.message_count += 1
            contact.kind = "person" if kind == "person" else contact.kind
        else:
            at, domain = conn.stamp(), address.rpartition("@")[2]
            merged[address] = Contact(id_of(address), address, domain, name, kind, at, at)
    contacts.add(conn, list(merged.values()), _SEEN_AGAIN)
