"""Signing in and out."""

from postwicket.mailroom import keys, sessions
from postwicket.mailroom.room import Mailroom


async def link(room: Mailroom) -> str:
    """A one-time link that signs in as the owner."""
    return await sessions.new_link(room, keys.OWNER)
