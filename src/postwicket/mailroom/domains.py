"""The domains whose mail is ours."""

from postwicket.mailroom.room import Mailroom
from postwicket.settings import Settings
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Inbox


def hosted(conn: Conn, settings: Settings) -> set[str]:
    """The domains that inboxes can be made on, and whose unknown addresses do not exist."""
    return {settings.home_domain}


def catch_all(conn: Conn, settings: Settings, address: str) -> Inbox | None:
    """The inbox for an address that has none of its own."""
    return None


async def signed(room: Mailroom, inbox: Inbox, raw: bytes) -> bytes:
    """The message as it leaves, with a DKIM signature if we hold its domain's key."""
    return raw
