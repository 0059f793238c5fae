"""Allow and block lists, and suppressed addresses."""

import re
from collections.abc import Callable, Iterable

from postwicket.errors import Error, invalid, not_found
from postwicket.mail.addresses import base_address, checked_address, matches
from postwicket.mailroom.access import Actor, narrow, reach_inbox, record
from postwicket.mailroom.room import Mailroom
from postwicket.store import sending
from postwicket.store.conn import Conn
from postwicket.store.messages import Message
from postwicket.store.rows import Page
from postwicket.store.sending import WORKSPACE, ListDirection, ListEntry, ListKind, list_entries

TOKENS = ("agents:any", "agents:verified", "workspace:self")
MAX_ENTRIES = 1000


def _refuses(
    entries: Iterable[ListEntry],
    inbox_id: str,
    direction: ListDirection,
    fits: Callable[[ListEntry], bool],
) -> bool:
    """Block beats allow, and any allow entry shuts out everyone who has none."""
    mine = [e for e in entries if e.direction == direction and e.inbox_id in (WORKSPACE, inbox_id)]
    allowed = [entry for entry in mine if entry.kind == "allow"]
    blocked = any(entry.kind == "block" and fits(entry) for entry in mine)
    return blocked or (bool(allowed) and not any(map(fits, allowed)))


def _names(entry: ListEntry, address: str) -> bool:
    """A +tag reaches the same mailbox, so it is no way around a list."""
    return matches(entry.pattern, address) or matches(entry.pattern, base_address(address))


def refuses_sender(entries: Iterable[ListEntry], message: Message) -> bool:
    def fits(entry: ListEntry) -> bool:
        if entry.pattern in TOKENS:
            return message.channel == "agent"
        # A forged sender gains nothing from an allow list.
        return _names(entry, message.sender) and (entry.kind == "block" or message.auth != "fail")

    return _refuses(entries, message.inbox_id, "receive", fits)


def refuses_recipient(entries: list[ListEntry], inbox_id: str, address: str, reply: bool) -> bool:
    """A reply must pass the send lists too: its recipients are the original sender's choice."""
    directions: tuple[ListDirection, ...] = ("send", "reply") if reply else ("send",)
    return any(_refuses(entries, inbox_id, d, lambda e: _names(e, address)) for d in directions)


def _pattern(given: str, direction: ListDirection) -> str:
    pattern = re.sub(r"^(\*?@|\*\.)", "", given.strip().lower())
    if pattern in TOKENS and direction == "receive":
        return pattern
    try:
        return checked_address(pattern) if "@" in pattern else checked_address(f"a@{pattern}")[2:]
    except Error:
        raise invalid(f"{given[:200]!r} is neither an address nor a domain.") from None


async def add(
    room: Mailroom,
    actor: Actor,
    direction: ListDirection,
    kind: ListKind,
    pattern: str,
    inbox_id: str | None = None,
) -> ListEntry:
    actor.require("lists:manage")
    pattern = _pattern(pattern, direction)

    def change(conn: Conn) -> ListEntry:
        owner = narrow(conn, actor, inbox_id).inbox_id or WORKSPACE
        known = list_entries.all(conn, inbox_id=owner)
        if any((e.direction, e.kind, e.pattern) == (direction, kind, pattern) for e in known):
            raise Error(409, "list_entry_exists", "That entry is on the list already.")
        if len(known) >= MAX_ENTRIES:
            raise invalid(f"An inbox, or the workspace, has up to {MAX_ENTRIES:,} list entries.")
        entry = ListEntry(conn.new_id(), owner, direction, kind, pattern, conn.stamp())
        list_entries.add(conn, [entry])
        record(
            conn,
            actor,
            "list.added",
            owner or None,
            entry.id,
            list=f"{direction} {kind}",
            pattern=pattern,
        )
        return entry

    return await room.db.write(change)


async def entries(room: Mailroom, actor: Actor, inbox_id: str | None = None) -> list[ListEntry]:
    actor.require("lists:manage")
    return await room.db.read(lambda conn: sending.lists_in(conn, narrow(conn, actor, inbox_id)))


async def remove(room: Mailroom, actor: Actor, entry_id: str) -> None:
    actor.require("lists:manage")

    def change(conn: Conn) -> None:
        entry = list_entries.get(conn, id=entry_id)
        if entry is None or (entry.inbox_id == WORKSPACE and actor.scope.inbox_id):
            raise not_found("list entry")
        if entry.inbox_id != WORKSPACE:
            reach_inbox(conn, actor, entry.inbox_id, "list entry")
        list_entries.delete(conn, id=entry.id)
        record(conn, actor, "list.removed", entry.inbox_id or None, entry.id, pattern=entry.pattern)

    await room.db.write(change)


async def suppressions(
    room: Mailroom, actor: Actor, cursor: str | None, limit: int
) -> Page[sending.Suppression]:
    actor.require("lists:manage", workspace=True)
    return await room.db.read(sending.suppression_page, cursor, limit)


async def lift_suppression(room: Mailroom, actor: Actor, address: str) -> sending.Suppression:
    actor.require("lists:manage", workspace=True)

    def change(conn: Conn) -> sending.Suppression:
        if not (found := sending.suppressions.get(conn, address=checked_address(address.strip()))):
            raise not_found("suppressed address")
        sending.suppressions.delete(conn, address=found.address)
        record(conn, actor, "suppression.lifted", address=found.address)
        return found

    return await room.db.write(change)
