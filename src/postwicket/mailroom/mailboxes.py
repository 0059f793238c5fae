"""Connected mailboxes."""

from postwicket.backends import EmailBackend
from postwicket.mailroom.room import Mailroom
from postwicket.store.conn import Conn
from postwicket.store.inboxes import Inbox


async def backend_for(room: Mailroom, inbox: Inbox) -> EmailBackend | None:
    """The way out for an inbox's mail."""
    return room.backend if inbox.source == "hosted" else room.mailbox_backends.get(inbox.id)


def disconnect(conn: Conn, inbox: Inbox) -> None:
    """Part of deleting a connected inbox: forget its credentials."""
