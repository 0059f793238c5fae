"""Making, checking and revoking keys."""

import hashlib
import secrets
from collections.abc import Collection

from postwicket.errors import Error, invalid, not_found
from postwicket.mailroom.access import (
    PERMISSIONS,
    PERSONS_ONLY,
    PRESETS,
    Actor,
    actor_of,
    forbidden,
    reach_inbox,
    record,
)
from postwicket.mailroom.room import Mailroom
from postwicket.store import keys as store
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Scope
from postwicket.store.keys import Key, Kind, keys
from postwicket.store.rows import Page

OWNER = "owner"
# Whoever runs a command on the store itself is the owner, and needs no key.
LOCAL_OWNER = Actor(OWNER, OWNER, "person", PERMISSIONS, Scope())


def new_secret() -> str:
    return f"mr_{secrets.token_hex(20)}"


def digest(secret: str) -> bytes:
    # Keys are long and random, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).digest()


async def authenticate(room: Mailroom, secret: str) -> Actor:
    return actor_of(await room.db.peek(keys.get, digest=digest(secret.strip())), room.now())


def set_owner(conn: Conn, secret: str) -> None:
    """Make this the owner's key. The one before it stops working."""
    owner = keys.get(conn, id=OWNER)
    if owner is None or owner.digest != digest(secret):
        if keys.get(conn, digest=digest(secret)):
            raise invalid("POSTWICKET_OWNER_KEY is already another key's secret. Choose a new one.")
        owner = Key(OWNER, OWNER, "person", digest(secret), secret[-4:], None, None, conn.stamp())
        keys.put(conn, owner)
        record(conn, Actor.of(owner), "key.owner_set", None, OWNER)
        conn.signal(f"key:{OWNER}")


def bootstrap(conn: Conn, preset: str | None) -> tuple[str | None, str | None]:
    """At start-up. Returns the owner's key if it was set now, and the first agent key if made."""
    first = keys.get(conn, id=OWNER) is None
    owner = preset or (new_secret() if first else None)
    if owner:
        set_owner(conn, owner)
    if not first:
        return owner, None
    actor = actor_of(keys.get(conn, id=OWNER), conn.now)
    return owner, _add(conn, actor, "first agent", "agent", None, PRESETS["agent"], None)[1]


def _expand(kind: Kind, names: Collection[str] | None) -> frozenset[str]:
    if names is None:
        return PERMISSIONS if kind == "person" else PRESETS["agent"]
    granted: set[str] = set()
    for given in names:
        name = given.strip().lower().replace("-", "_")
        if name not in PRESETS and name not in PERMISSIONS:
            known = ", ".join([*PRESETS, *sorted(PERMISSIONS)])
            raise invalid(f"{given!r} is not a preset or a permission. Choose from: {known}.")
        granted |= PRESETS.get(name, {name})
    if kind == "agent" and (kept := granted & PERSONS_ONLY):
        raise invalid(f"Only a person's key can have {', '.join(sorted(kept))}.")
    return frozenset(granted)


def _add(
    conn: Conn,
    actor: Actor,
    name: str,
    kind: Kind,
    inbox_id: str | None,
    permissions: frozenset[str],
    expires_at: int | None,
) -> tuple[Key, str]:
    if inbox_id is not None:
        reach_inbox(conn, actor, inbox_id)
    secret, granted = new_secret(), sorted(permissions)
    key = Key(conn.new_id(), name, kind, digest(secret), secret[-4:], inbox_id, granted, 0)
    key.created_at, key.expires_at = conn.stamp(), expires_at
    keys.add(conn, [key])
    record(conn, actor, "key.created", inbox_id, key.id, name=name, kind=kind, permissions=granted)
    return key, secret


async def create(
    room: Mailroom,
    actor: Actor,
    name: str,
    kind: Kind = "agent",
    inbox_id: str | None = None,
    permissions: Collection[str] | None = None,
    expires_at: int | None = None,
) -> tuple[Key, str]:
    """`permissions` may name presets too. The secret is returned here and never again."""
    actor.require("keys:manage", workspace=True)
    granted = _expand(kind, permissions)
    if beyond := sorted(granted - actor.permissions):
        raise forbidden(f"A key cannot grant {beyond[0]}, which it lacks itself.", beyond[0])
    if expires_at is not None and expires_at <= room.now():
        raise invalid("expires_at must be in the future.")
    return await room.db.write(_add, actor, name, kind, inbox_id, granted, expires_at)


async def page(room: Mailroom, actor: Actor, cursor: str | None, limit: int) -> Page[Key]:
    actor.require("keys:manage", workspace=True)
    return await room.db.read(store.page, cursor, limit)


async def revoke(room: Mailroom, actor: Actor, key_id: str) -> None:
    actor.require("keys:manage", workspace=True)

    def change(conn: Conn) -> None:
        if not (key := keys.get(conn, id=key_id)):
            raise not_found("key")
        if key.id == OWNER:
            raise Error(409, "owner_key", "Replace the owner's key: postwicket keys reset-owner.")
        if not key.revoked_at:
            keys.update(conn, key, revoked_at=conn.now)
            record(conn, actor, "key.revoked", key.inbox_id, key.id, name=key.name)
            conn.signal(f"key:{key.id}")

    await room.db.write(change)
