"""Connections to one SMTP relay: secured, signed in, and kept for a while to use again."""

import asyncio
import base64
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPException, SMTPResponseException

from postwicket.errors import Error
from postwicket.hosts import is_loopback

IDLE_SECONDS = 10  # Well under the time after which relays and routers drop a quiet connection.
QUIT_SECONDS = 1

FAULTS = (SMTPException, OSError)


def words(fault: Exception) -> str:
    """What the relay said, or else what went wrong."""
    if isinstance(fault, SMTPResponseException):
        return f"{fault.code} {fault.message}" if fault.code > 0 else fault.message
    return str(fault) or type(fault).__name__


def drop(client: SMTP) -> None:
    """Hang up without flushing, so that no more of a message leaves after we gave up on it."""
    if isinstance(client.transport, asyncio.WriteTransport):
        client.transport.abort()
    client.close()


@dataclass(kw_only=True)
class Relay:
    """Where the relay is and how to get in."""

    host: str
    port: int
    implicit_tls: bool
    trust: ssl.SSLContext | None  # None: the system's authorities.
    username: str | None
    password: str | None = field(repr=False)
    token: Callable[[], Awaitable[str]] | None
    helo: str | None
    timeout: float

    async def connect(self) -> SMTP:
        """A connection that is ready for MAIL, or an `Error` in plain words."""
        secret = await self._secret()
        client = SMTP(
            hostname=self.host,
            port=self.port,
            use_tls=self.implicit_tls,
            start_tls=False,
            tls_context=self.trust,
            timeout=self.timeout,
            local_hostname="localhost",  # Replaced below. Unset, it costs a DNS query.
        )
        try:
            await client.connect()
            client.local_hostname = self.helo or _address_literal(client)
            await self._secure(client)
            await self._sign_in(client, secret)
        except BaseException as fault:
            drop(client)
            if isinstance(fault, (*FAULTS, ValueError)):
                raise self._explain(fault, secret) from None
            raise
        return client

    async def _secret(self) -> str:
        if self.token is None:
            return self.password or ""
        try:
            async with asyncio.timeout(self.timeout):
                return await self.token()
        except Error:
            raise
        except Exception as fault:
            message = f"No access token could be had for {self.host} ({type(fault).__name__})."
            raise Error(502, "smtp_login_failed", message) from fault

    async def _secure(self, client: SMTP) -> None:
        try:
            await client.ehlo()
        except SMTPResponseException:
            await client.helo()  # RFC 5321 §3.2
        if self.implicit_tls:
            return
        offered = client.supports_extension("starttls")
        if self.trust is None and is_loopback(self.host):
            # A local relay's certificate is seldom one that verifies, and TLS would add nothing.
            if not (offered and self.username and not client.server_auth_methods):
                return
        elif not offered:
            raise Error(
                502,
                "smtp_tls_failed",
                f"{self.host}:{self.port} does not offer STARTTLS, and nothing is sent to it "
                "unencrypted. Use its TLS port: usually smtp://…:587 or smtps://…:465.",
            )
        await client.starttls()
        await client.ehlo()  # RFC 3207 §4.2

    async def _sign_in(self, client: SMTP, secret: str) -> None:
        if self.username and self.token:
            await client.auth_xoauth2(self.username, secret)
        elif self.username:
            await client.login(self.username, secret)

    def _explain(self, fault: Exception, secret: str) -> Error:
        where, said = f"{self.host}:{self.port}", self._without(secret, words(fault))
        if isinstance(fault, SMTPAuthenticationError):
            advice = (
                "Ask the administrator to turn on authenticated SMTP for this mailbox."
                if "5.7.139" in said
                else "Check the user name and password; many providers need an app password."
            )
            return Error(502, "smtp_login_failed", f"{where} refused the login ({said}). {advice}")
        cause = fault.__cause__ or fault
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Error(
                502,
                "smtp_tls_failed",
                f"The certificate of {where} is not trusted ({cause.verify_message}). Use the "
                "name on the certificate, or name your own authority with ?cafile=PATH.",
            )
        return Error(
            502,
            "smtp_unreachable",
            f"No SMTP session could be opened with {where} ({said}). Check the host and port: "
            "smtp:// is for STARTTLS (587) and smtps:// for TLS from the start (465).",
        )

    def _without(self, secret: str, said: str) -> str:
        """Some servers quote the command that they refuse."""
        if not secret:
            return said
        user = self.username
        sent = (f"\0{user}\0{secret}", f"user={user}\1auth=Bearer {secret}\1\1", secret)
        for form in (*(base64.b64encode(one.encode()).decode() for one in sent), secret):
            said = said.replace(form, "***")
        return said


def _address_literal(client: SMTP) -> str:
    # RFC 5321 §4.1.4: what a client without a meaningful name says in EHLO.
    address = client.get_transport_info("sockname")[0].partition("%")[0]
    return f"[IPv6:{address}]" if ":" in address else f"[{address}]"


class Pool:
    """At most `size` connections on one event loop, each used by one sender at a time."""

    def __init__(self, size: int) -> None:
        self.loop = asyncio.get_running_loop()
        self._turns = asyncio.Semaphore(size)
        self._idle: list[tuple[float, SMTP]] = []  # Oldest first.
        self._reaper: asyncio.Task[None] | None = None
        self._closed = False

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[SMTP | None]:
        """The right to one connection, with an idle one if there is any."""
        async with self._turns:
            yield self._idle.pop()[1] if self._idle else None

    def keep(self, client: SMTP) -> None:
        if self._closed:
            drop(client)
            return
        self._idle.append((time.monotonic(), client))
        if self._reaper is None or self._reaper.done():
            self._reaper = asyncio.create_task(self._reap())

    async def close(self) -> None:
        self._closed = True
        idle, self._idle = self._idle, []
        await asyncio.gather(*(part(client) for _, client in idle))
        if self._reaper:
            self._reaper.cancel()

    async def _reap(self) -> None:
        try:
            while self._idle:
                left = self._idle[0][0] + IDLE_SECONDS - time.monotonic()
                await (asyncio.sleep(left) if left > 0 else part(self._idle.pop(0)[1]))
        finally:
            # `asyncio.run` cancels this as it ends, so a script that never closes leaks nothing.
            while self._idle:
                drop(self._idle.pop()[1])


async def part(client: SMTP) -> None:
    """End a session politely (RFC 5321 §4.1.1.10)."""
    try:
        with suppress(*FAULTS):
            await client.quit(timeout=QUIT_SECONDS)
    finally:
        drop(client)
