"""What the owner's domains mean for mail: which addresses are ours, and how ours is signed."""

import asyncio
import secrets

from postwicket.clock import DAY
from postwicket.mailroom import offload
from postwicket.mailroom.room import Mailroom
from postwicket.settings import Settings
from postwicket.store import jobs
from postwicket.store.conn import Conn
from postwicket.store.domains import DkimKey, Domain, domains
from postwicket.store.inboxes import Inbox, inboxes

CHECK = "check_domain"
KEY_LIFE = 365 * DAY


def hosted(conn: Conn, settings: Settings) -> set[str]:
    """The domains whose mail comes here, so that an address with no inbox does not exist."""
    return {settings.home_domain} | {
        d.name for d in domains.all(conn) if d.verified_at and d.receiving
    }


def usable(conn: Conn, settings: Settings, name: str) -> bool:
    """Whether inboxes can be made on it. A domain that receives elsewhere can still send."""
    return name == settings.home_domain or bool(
        (d := domains.get(conn, name=name)) and d.verified_at
    )


def receives(conn: Conn, name: str) -> bool:
    domain = domains.get(conn, name=name)
    return domain is None or domain.receiving


def catch_all(conn: Conn, settings: Settings, address: str) -> Inbox | None:
    """The inbox for an address that has none of its own."""
    name = address.rpartition("@")[2].lower()
    domain = domains.get(conn, name=name)
    if not (domain and domain.catch_all_inbox_id and name in hosted(conn, settings)):
        return None
    inbox = inboxes.get(conn, id=domain.catch_all_inbox_id)
    return inbox if inbox and not inbox.is_gone(conn.now) else None


async def new_key(room: Mailroom) -> DkimKey:
    """Each key has a selector of its own, so no resolver's cache can hold a stale one."""
    from postwicket.mailauth.signing import new_dkim_key

    private, public = await asyncio.to_thread(new_dkim_key)
    selector, sealed = f"pw{secrets.token_hex(3)}", room.vault.seal(private)
    return {"selector": selector, "public": public, "sealed": sealed, "since": room.now()}


async def ensure(room: Mailroom, name: str, receiving: bool = True) -> tuple[Domain, bool]:
    """The domain, and whether it was added now."""
    if known := await room.db.peek(domains.get, name=name):
        return known, False
    key = await new_key(room)

    def change(conn: Conn) -> tuple[Domain, bool]:
        if known := domains.get(conn, name=name):
            return known, False
        domain = Domain(
            conn.new_id(), name, secrets.token_hex(16), key, conn.stamp(), receiving=receiving
        )
        domains.add(conn, [domain])
        jobs.add(conn, jobs.new(conn, CHECK, domain.id, due_at=conn.now + DAY // 24))
        return domain, True

    return await room.db.write(change)


async def signed(room: Mailroom, inbox: Inbox, raw: bytes) -> bytes:
    """The message as it leaves, with a DKIM signature if its domain is one of ours."""
    name = inbox.address.rpartition("@")[2]
    if inbox.source != "hosted":
        return raw
    domain = await room.db.peek(domains.get, name=name)
    if domain is None and name == room.settings.domain:
        domain, _ = await ensure(room, name)
    if domain is None:
        return raw
    from postwicket.mailauth.signing import sign

    private = room.vault.unseal(domain.dkim["sealed"])
    return await offload.by_size(len(raw), sign, raw, name, domain.dkim["selector"], private)
