"""The SMTP listener. It says 250 only once the mail is on disk."""

import asyncio
import logging
import socket
from typing import Any

from aiosmtpd.smtp import SMTP, Envelope, Session

from postwicket.errors import Error
from postwicket.mailroom import inboxes
from postwicket.mailroom.receive import Arrival, receive
from postwicket.mailroom.room import Mailroom
from postwicket.mailroom.runner import describe
from postwicket.settings import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)
_END = b"\r\n.\r\n"


class _Handler:
    def __init__(self, room: Mailroom) -> None:
        self.room = room
        self.in_hand: set[asyncio.Task[Any]] = set()

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        inbox = await self.room.db.peek(inboxes.for_address, self.room.settings, address)
        if inbox is None:
            return "550 5.1.1 No such recipient here"
        envelope.rcpt_tos.append(inbox.id)
        return "250 2.1.5 OK"

    async def handle_exception(self, error: Exception) -> str:
        if not isinstance(error, Error):
            log.error("An SMTP command failed: %s", describe(error))
        return "451 4.3.0 The message was not stored. Try again later"


class _Connection(SMTP):
    line_length_limit = 256 * 1024

    async def smtp_DATA(self, arg: str) -> None:
        envelope = self.envelope
        if envelope is None or not envelope.rcpt_tos:
            return await self.push("503 5.5.1 Need RCPT first")
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        self._set_post_data_state()  # type: ignore[no-untyped-call]
        if (raw := await self._read_data()) is None:
            return await self.push("552 5.3.4 A message can be up to 25 MB")
        handler = self.event_handler
        arrival = Arrival(envelope.rcpt_tos, null_sender=envelope.mail_from == "<>")
        task = asyncio.current_task()
        handler.in_hand.add(task)
        try:
            await receive(handler.room, raw, arrival)
            return await self.push("250 2.0.0 Stored")
        finally:
            handler.in_hand.discard(task)

    async def _read_data(self) -> bytes | None:
        """Only CRLF.CRLF ends a message (RFC 5321 §4.1.1.4). None: it was too large."""
        data, too_large = bytearray(b"\r\n"), False
        while not data.endswith(_END):
            try:
                data += await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as overrun:
                data += await self._reader.readexactly(overrun.consumed)
            if len(data) > MAX_MESSAGE_BYTES + len(_END):
                data, too_large = data[-len(_END) :], True
        return None if too_large else bytes(data[:-3]).replace(b"\r\n.", b"\r\n")[2:]


class Listener:
    def __init__(self, room: Mailroom, listening: socket.socket) -> None:
        self._handler = _Handler(room)
        self._socket = listening

    async def __aenter__(self) -> "Listener":
        handler, loop = self._handler, asyncio.get_running_loop()
        options: dict[str, Any] = {
            "hostname": handler.room.settings.home_domain,
            "ident": "Postwicket",
            "data_size_limit": MAX_MESSAGE_BYTES,
            "enable_SMTPUTF8": True,
        }
        self._server = await loop.create_server(
            lambda: _Connection(handler, loop=loop, **options), sock=self._socket, backlog=1024
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for _step in range(200):
            if self._handler.in_hand:
                await asyncio.sleep(0.05)
