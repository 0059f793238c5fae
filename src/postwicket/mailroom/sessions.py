"""Signing a person in to the review page. A session acts as its key, and ends with it."""

import secrets

from postwicket.clock import DAY, HOUR
from postwicket.errors import Error
from postwicket.mailroom.access import Actor, actor_of, record
from postwicket.mailroom.keys import digest
from postwicket.mailroom.room import Mailroom
from postwicket.store import sessions as store
from postwicket.store.conn import Conn
from postwicket.store.keys import Key, keys
from postwicket.store.sessions import Kind, Session, sessions

LIFE: dict[Kind, int] = {"link": HOUR, "session": 30 * DAY}


def _issue(conn: Conn, key: Key | None, kind: Kind) -> str:
    actor = actor_of(key, conn.now)
    actor.require("review:manage")
    assert key
    store.drop_expired(conn)
    secret = secrets.token_urlsafe(32)
    sessions.add(conn, [Session(digest(secret), kind, key.digest, conn.now + LIFE[kind])])
    record(conn, actor, f"{kind}.{'created' if kind == 'link' else 'started'}", key.inbox_id)
    return secret


def _key_behind(conn: Conn, secret: str, kind: Kind) -> Key | None:
    found = sessions.get(conn, digest=digest(secret), kind=kind)
    alive = found and found.expires_at > conn.now
    return keys.get(conn, digest=found.key_digest) if found and alive else None


async def new_link(room: Mailroom, key_id: str) -> str:
    """A URL that signs in as this key, once."""
    token = await room.db.write(lambda conn: _issue(conn, keys.get(conn, id=key_id), "link"))
    return f"{room.settings.url}/signin?link={token}"


async def start_with_link(room: Mailroom, token: str) -> str:
    """Use the link up, and return the new session's secret."""

    def find(conn: Conn) -> Key:
        if key := _key_behind(conn, token, "link"):
            return key
        message = "That link has been used or has expired. Run `postwicket open` for a new one."
        raise Error(401, "unauthorized", message)

    def change(conn: Conn) -> str:
        key = find(conn)
        sessions.delete(conn, digest=digest(token))
        return _issue(conn, key, "session")

    await room.db.peek(find)  # A stranger's guess costs no write.
    return await room.db.write(change)


async def start_with_key(room: Mailroom, secret: str) -> str:
    key = await room.db.peek(keys.get, digest=digest(secret.strip()))
    if key is None or key.revoked_at:
        raise Error(401, "unauthorized", "That key is not known here, or has been revoked.")
    if key.kind != "person":
        message = "That is an agent's key. Sign in with the owner's key, or another person's."
        raise Error(403, "insufficient_permissions", message)
    return await room.db.write(_issue, key, "session")


async def actor_for(room: Mailroom, secret: str) -> Actor:
    key = await room.db.peek(_key_behind, secret, "session")
    if key is None or key.revoked_at:
        raise Error(401, "unauthorized", "You are signed out. Sign in again.")
    return actor_of(key, room.now())


async def end(room: Mailroom, actor: Actor, secret: str) -> None:
    def change(conn: Conn) -> None:
        sessions.delete(conn, digest=digest(secret))
        conn.signal(f"key:{actor.id}")  # Its open pages stop listening.

    await room.db.write(change)
