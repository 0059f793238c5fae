"""Contacts. They belong to the workspace, and a key sees those that its inboxes have mail with."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from typing_extensions import TypedDict

from postwicket.clock import iso
from postwicket.errors import invalid, not_found
from postwicket.mail.compose import bare_subject
from postwicket.mailroom import edits, shapes, view
from postwicket.mailroom.access import Actor, record
from postwicket.mailroom.room import Mailroom
from postwicket.store import contacts as store
from postwicket.store.conn import Conn
from postwicket.store.contacts import Contact, Kind, Wanted, contacts
from postwicket.store.inboxes import Metadata
from postwicket.store.threads import threads

RECENT_THREADS = 10
MAX_DELETED = 1000
# Where a domain says nothing about who is writing.
_FREE_MAIL = re.compile(
    r"(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|icloud|me|mac|aol|proton|protonmail"
    r"|pm|gmx|web|mail|yandex|zoho|fastmail|tutanota|tuta|qq|163|126|naver)"
    r"\.(com|net|(com?\.)?[a-z]{2})"
)
_FREE_MAIL_DOMAINS = 200  # Room for those that are left out of a count.


class ShownContact(TypedDict):
    id: str
    address: str
    domain: str
    name: str | None
    name_source: Literal["auto", "manual"]
    kind: Kind
    kind_source: Literal["auto", "manual"]
    notes: str | None
    labels: list[str]
    metadata: Metadata
    message_count: int
    last_subject: str | None
    first_seen_at: str
    last_seen_at: str
    created_at: str


class ContactWithThreads(ShownContact):
    recent_threads: list[shapes.Thread]


class ContactDomain(TypedDict):
    domain: str
    contacts: int
    last_seen_at: str


class DeletedContacts(TypedDict):
    matched: int
    deleted: int
    forgotten: int
    has_more: bool
    dry_run: bool


def _within_reach(conn: Conn, actor: Actor, contact: Contact) -> Contact | None:
    """With figures that count only the mail which the actor can reach."""
    if store.sees_all(conn, actor.scope):
        return contact
    count, first, last = store.activity(conn, actor.scope, contact.address)
    mine = replace(contact, message_count=count, first_seen_at=first, last_seen_at=last)
    return mine if count else None


def reach_contact(conn: Conn, actor: Actor, contact_id: str) -> Contact:
    found = contacts.get(conn, id=contact_id)
    if not (found and found.address and (contact := _within_reach(conn, actor, found))):
        raise not_found("contact")
    return contact


def _shown(conn: Conn, actor: Actor, c: Contact) -> ShownContact:
    readable = "messages:read" in actor.permissions
    newest = store.mail_with(conn, actor.scope, c.address, 1) if readable else []
    subject = view.masked_subject(newest[0]) if newest else None
    return {
        "id": c.id,
        "address": c.address,
        "domain": c.domain,
        "name": c.name,
        "name_source": c.name_source,
        "kind": c.kind,
        "kind_source": c.kind_source,
        "notes": c.notes,
        "labels": c.labels,
        "metadata": c.metadata,
        "message_count": c.message_count,
        "last_subject": subject and bare_subject(subject),
        "first_seen_at": iso(c.first_seen_at),
        "last_seen_at": iso(c.last_seen_at),
        "created_at": iso(c.first_seen_at),
    }


def with_threads(conn: Conn, actor: Actor, contact: Contact) -> ContactWithThreads:
    readable = "messages:read" in actor.permissions
    mail = store.mail_with(conn, actor.scope, contact.address, 100) if readable else []
    ids = list(dict.fromkeys(message.thread_id for message in mail))[:RECENT_THREADS]
    found = sorted(threads.among(conn, "id", ids), key=lambda thread: -thread.last_message_at)
    return {**_shown(conn, actor, contact), "recent_threads": [view.thread(t) for t in found]}


async def page(
    room: Mailroom, actor: Actor, only: Wanted, *, cursor: str | None = None, limit: int = 20
) -> shapes.Paged[ShownContact]:
    """Newest activity first."""
    actor.require("contacts:read")

    def query(conn: Conn) -> shapes.Paged[ShownContact]:
        found = store.page(conn, actor.scope, only, cursor, limit)
        reached = filter(None, (_within_reach(conn, actor, one) for one in found.items))
        shown = [_shown(conn, actor, contact) for contact in reached]
        return {"data": shown, "next_cursor": found.next_cursor}

    return await room.db.read(query)


async def domains(room: Mailroom, actor: Actor, only: Wanted, limit: int) -> list[ContactDomain]:
    actor.require("contacts:read")
    found = await room.db.read(store.domains, actor.scope, only, limit + _FREE_MAIL_DOMAINS)
    return [
        ContactDomain(domain=domain, contacts=count, last_seen_at=iso(last))
        for domain, count, last in found
        if not _FREE_MAIL.fullmatch(domain)
    ][:limit]


async def update(
    room: Mailroom,
    actor: Actor,
    contact_id: str,
    *,
    add_labels: Sequence[str] = (),
    remove_labels: Sequence[str] = (),
    metadata: Metadata | None = None,
    **changes: Any,
) -> ShownContact:
    """`changes` are `name`, `notes` and `kind`. Later mail never changes a name or kind so set."""
    actor.require("contacts:write")
    changes |= {f"{name}_source": "manual" for name in ("name", "kind") if name in changes}

    def change(conn: Conn) -> ShownContact:
        contact = reach_contact(conn, actor, contact_id)
        labels = edits.relabel(contact.labels, add_labels, remove_labels)
        merged = edits.merge(contact.metadata, metadata)
        contacts.update(conn, contact, labels=labels, metadata=merged, **changes)
        record(conn, actor, "contact.edited", actor.scope.inbox_id, contact.id)
        return _shown(conn, actor, contact)

    return await room.db.write(change)


async def delete(room: Mailroom, actor: Actor, contact_id: str, forget: bool = False) -> None:
    """Its mail stays. With `forget`, only writing to the address makes it a contact again."""
    actor.require("contacts:write", workspace=True)

    def change(conn: Conn) -> None:
        store.remove(conn, reach_contact(conn, actor, contact_id), forget)
        record(conn, actor, "contact.deleted", None, contact_id, forget=forget)

    await room.db.write(change)


async def delete_many(
    room: Mailroom, actor: Actor, only: Wanted, forget: bool, dry_run: bool
) -> DeletedContacts:
    actor.require("contacts:write", workspace=True)
    if not (only.kinds or only.domain):
        raise invalid("Give kind or domain, to say which contacts are to go.")
    found = await room.db.read(store.page, actor.scope, only, None, MAX_DELETED)
    gone = [] if dry_run else found.items[:MAX_DELETED]

    def change(conn: Conn) -> None:
        for contact in gone:
            store.remove(conn, contact, forget)
        record(conn, actor, "contacts.deleted", count=len(gone), forget=forget)

    if gone:
        await room.db.write(change)
    return {
        "matched": min(len(found.items), MAX_DELETED),
        "deleted": len(gone),
        "forgotten": len(gone) * forget,
        "has_more": found.next_cursor is not None,
        "dry_run": dry_run,
    }
