"""The people and senders that mail came from or went to."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.inboxes import Metadata, Scope, inboxes
from postwicket.store.messages import Filter, Message, listed, messages, tags
from postwicket.store.prepared import Prepared
from postwicket.store.rows import Page, Rows, cut, has_metadata, lists, position

Kind = Literal["person", "automated", "sales", "unknown"]
_WINDOWS = (4, 32)  # Messages read for each contact that a page wants, in a first and a second try.
_MAX_NAMED = 10_000


@dataclass(slots=True)
class Contact:
    id: str
    address: str  # Empty for a forgotten one, of which only the id, a hash, is kept.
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


contacts = Rows(
    Contact,
    "contacts",
    "id",
    sa.Index("contacts_activity", "last_seen_at"),
    sa.Index("contacts_domain", "domain", "last_seen_at"),
)
_c = contacts.c

# Mail from a forgotten address changes nothing. Writing to it (a "person") brings it back.
_SEEN_AGAIN = """DO UPDATE SET
    address = excluded.address,
    domain = excluded.domain,
    first_seen_at = CASE WHEN contacts.address = '' THEN excluded.first_seen_at
        ELSE contacts.first_seen_at END,
    last_seen_at = excluded.last_seen_at,
    message_count = contacts.message_count + excluded.message_count,
    name = CASE WHEN contacts.name_source = 'manual' THEN contacts.name
        ELSE coalesce(contacts.name, excluded.name) END,
    kind = CASE WHEN contacts.kind_source = 'auto' AND excluded.kind = 'person' THEN 'person'
        ELSE contacts.kind END
    WHERE contacts.address <> '' OR excluded.kind = 'person'"""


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


def remove(conn: Conn, contact: Contact, forget: bool) -> None:
    if forget:
        contacts.put(conn, Contact(contact.id, "", "", None, "unknown", 0, 0, 0))
    else:
        contacts.delete(conn, id=contact.id)


def sees_all(conn: Conn, scope: Scope) -> bool:
    """Whether no mail lies outside the scope, so that a contact's own figures may be shown."""
    connected = sa.select(inboxes.c.id).where(inboxes.c.source == "connected").limit(1)
    return not scope.inbox_id and (scope.connected or not conn.scalar(connected))


def _mail_with(scope: Scope, address: Any, *columns: Any) -> sa.Select[Any]:
    named = tags.c.tag.in_(["from:" + address, "to:" + address])
    return sa.select(*columns).where(named, scope.where(tags.c.inbox_id))


def activity(conn: Conn, scope: Scope, address: str) -> tuple[int, int, int]:
    """How many messages the scope has with an address, and the times of the first and last."""
    at = tags.c.created_at
    query = _mail_with(scope, address, sa.func.count(), sa.func.min(at), sa.func.max(at))
    [(count, first, last)] = conn.rows(query)
    return count, first or 0, last or 0


@cache
def _newest_tagged(scope: Scope) -> Prepared:
    """Built once for all addresses: triage asks about each mail's sender, inside a write."""
    t, blocked = tags.c, tags.table.alias()
    is_blocked = sa.exists().where(
        blocked.c.tag == "label:blocked", blocked.c.created_at == t.created_at
    )
    within = t.inbox_id == sa.bindparam("inbox_id") if scope.inbox_id else scope.where(t.inbox_id)
    query = messages.select.join_from(
        tags.table, messages.table, messages.c.created_at == t.created_at
    )
    query = query.where(t.tag == sa.bindparam("tag"), within, ~is_blocked)
    return Prepared(query.order_by(t.created_at.desc()).limit(sa.bindparam("limit")))


def one_way(
    conn: Conn, scope: Scope, side: Literal["from", "to"], address: str, limit: int
) -> list[Message]:
    """The newest messages from an address, or to it, newest first."""
    query = _newest_tagged(Scope("one") if scope.inbox_id else scope)
    return messages.fetch(
        conn, query, inbox_id=scope.inbox_id, tag=f"{side}:{address}", limit=limit
    )


def mail_with(conn: Conn, scope: Scope, address: str, limit: int) -> list[Message]:
    """The newest messages from an address and the newest to it, newest first."""
    found = one_way(conn, scope, "from", address, limit) + one_way(
        conn, scope, "to", address, limit
    )
    return sorted(found, key=lambda message: message.created_at, reverse=True)


@dataclass(frozen=True, slots=True)
class Wanted:
    text: str | None = None  # In the address or the name.
    label: str | None = None
    kinds: Sequence[str] = ()
    domain: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)

    def where(self) -> list[sa.ColumnElement[bool]]:
        where = [has_metadata(_c.metadata, name, value) for name, value in self.metadata.items()]
        if text := (self.text or "").strip():
            # SQLite folds the case of ASCII alone, so a name is also tried as names are written.
            names = [_c.name.icontains(form, autoescape=True) for form in {text, text.title()}]
            where.append(sa.or_(_c.address.contains(text.lower(), autoescape=True), *names))
        if self.label:
            where.append(lists(_c.labels, self.label))
        if self.kinds:
            where.append(_c.kind.in_(self.kinds))
        if self.domain:
            where.append(_c.domain == self.domain.strip().lower().strip("@."))
        return [*where, _c.address != ""]


def _last_seen(conn: Conn, scope: Scope) -> Any:
    """Null for a contact with no mail in the scope. Mail elsewhere must not show in the order."""
    if sees_all(conn, scope):
        return _c.last_seen_at
    return _mail_with(scope, _c.address, sa.func.max(tags.c.created_at)).scalar_subquery()


def _from_newest_mail(
    conn: Conn, scope: Scope, query: sa.Select[Any], last: Any, before: int | None, count: int
) -> sa.Select[Any]:
    """Narrow the query to the contacts in the scope's newest mail, if its first `count` are there.

    No index orders contacts by their mail in one scope, so without this every one is read.
    """
    for size in (count * each for each in _WINDOWS):
        mail = listed(conn, scope, Filter(without=()), size, before=before)
        named = {
            a for m in mail for a in ([m.sender] if m.direction == "inbound" else m.recipients)
        }
        if len(named) > _MAX_NAMED:
            break
        narrowed = query.where(_c.id.in_([id_of(address) for address in named]))
        if len(mail) < size:  # There is no more mail.
            return narrowed
        narrowed = narrowed.where(last >= mail[-1].created_at)
        if len(conn.rows(narrowed.limit(count))) == count:
            return narrowed
    return query


def page(conn: Conn, scope: Scope, only: Wanted, cursor: str | None, limit: int) -> Page[Contact]:
    last = _last_seen(conn, scope)
    shown = [last.label("last") if name == "last_seen_at" else _c[name] for name in contacts.names]
    query = sa.select(*shown).where(*only.where(), last < (position(cursor) or 2**62))
    query = query.order_by(sa.desc("last"), _c.id)
    if not sees_all(conn, scope):
        query = _from_newest_mail(conn, scope, query, last, position(cursor), limit + 1)
    found = cut(contacts.fetch(conn, query.limit(limit + 1)), limit, "last_seen_at")
    if found.next_cursor:
        # One message to several people gives them one time, and the cursor would pass over some.
        tied = contacts.fetch(conn, query.where(last == int(found.next_cursor)))
        found.items += [contact for contact in tied if contact.id > found.items[-1].id]
    return found


def domains(conn: Conn, scope: Scope, only: Wanted, limit: int) -> list[tuple[str, int, int]]:
    """Each domain with its number of contacts and its last activity, the largest first."""
    each = sa.select(_c.domain, _last_seen(conn, scope).label("last")).where(*only.where())
    c, count = each.subquery().c, sa.func.count()
    query = sa.select(c.domain, count, sa.func.max(c.last)).where(c.last.is_not(None))
    query = query.group_by(c.domain).order_by(count.desc(), c.domain).limit(limit)
    return [(domain, number, last) for domain, number, last in conn.rows(query)]
