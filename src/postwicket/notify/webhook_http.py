"""Posts to receivers over kept connections, and only to addresses that are allowed."""

import errno
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from socket import socket
from typing import Any, NamedTuple

import aiohttp

from postwicket.errors import Error
from postwicket.notify import webhook_targets
from postwicket.settings import Settings

TIMEOUT_SECONDS = 10
SILENT_AFTER = 32  # Timeouts in a row.
_READ_BYTES = 64 * 1024
_PRIVATE = "not a public address"
_SILENT = "Not tried: the receiver has stopped answering, and another delivery is trying it."


class Answer(NamedTuple):
    error: str | None
    status: int | None = None
    milliseconds: int | None = None


class Poster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Listed hosts have a pool of their own, which skips the check of addresses.
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._timeouts: Counter[str] = Counter()
        self._trying: Counter[str] = Counter()

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _session(self, listed: bool) -> aiohttp.ClientSession:
        def open_socket(target: Any) -> socket:
            # This is the very address that is about to be connected to, whatever DNS said before.
            family, kind, protocol, _, (address, *_) = target
            if not (listed or webhook_targets.may_connect(self._settings, address)):
                raise OSError(errno.EACCES, _PRIVATE)
            return socket(family, kind, protocol)

        if listed not in self._sessions:
            self._sessions[listed] = aiohttp.ClientSession(
                # Node.js closes idle connections after 5 s. Leave first, or a POST meets the close.
                connector=aiohttp.TCPConnector(
                    limit=0, keepalive_timeout=4, socket_factory=open_socket
                ),
                timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS, ceil_threshold=60),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                headers={"User-Agent": "Postwicket", "Content-Type": "application/json"},
            )
        return self._sessions[listed]

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Answer:
        # A silent receiver gets one try at a time. Otherwise its due jobs would pile up faster
        # than they time out, and every look at the job table would have to pass over them.
        if self._timeouts[url] >= SILENT_AFTER and self._trying[url]:
            return Answer(_SILENT)
        self._trying[url] += 1
        started, status, timeouts = time.monotonic(), None, 0
        try:
            status = await self._request(url, headers, body)
            error = _judge(status)
        except TimeoutError:
            error, timeouts = f"No answer in {TIMEOUT_SECONDS} seconds.", self._timeouts[url] + 1
        except (Error, aiohttp.ClientError, OSError, ValueError) as fault:
            error = _explain(fault)
        finally:
            self._trying -= Counter([url])  # Subtracting drops a count that reaches zero.
        self._timeouts.pop(url, None)
        if timeouts:
            self._timeouts[url] = timeouts
        return Answer(error, status, round((time.monotonic() - started) * 1000))

    async def _request(self, url: str, headers: Mapping[str, str], body: bytes) -> int:
        # Checked again, because the settings may have changed since the URL was given.
        session = self._session(webhook_targets.check_url(self._settings, url))
        async with session.post(url, data=body, headers=headers, allow_redirects=False) as answer:
            # The status is the verdict. A short body is read only to keep the connection.
            if 0 < (answer.content_length or 0) <= _READ_BYTES:
                with suppress(aiohttp.ClientError, TimeoutError):
                    await answer.read()
            return answer.status


def _judge(status: int) -> str | None:
    if 300 <= status < 400:
        return f"The receiver answered {status}. Redirects are not followed: give the final URL."
    return None if 200 <= status < 300 else f"The receiver answered {status}."


def _explain(fault: Exception) -> str:
    """In our own words, because the library's may quote the URL or what the receiver sent."""
    if isinstance(fault, Error):
        return fault.message
    if isinstance(fault, aiohttp.ClientConnectorCertificateError):
        return "The receiver's certificate is not valid for its host, or is not trusted."
    if isinstance(fault, aiohttp.ClientSSLError):
        return "The TLS handshake failed."
    if isinstance(fault, aiohttp.ClientConnectorDNSError):
        return "The host was not found in DNS."
    if isinstance(fault, aiohttp.ClientConnectorError):
        if _PRIVATE in str(fault.os_error):
            return f"The host has a private address. {webhook_targets.HOW_TO_ALLOW}"
        return f"Cannot connect: {os.strerror(fault.errno or errno.EHOSTUNREACH)}."
    return "The receiver closed the connection, or did not answer in HTTP."
