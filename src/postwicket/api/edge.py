"""The limits that every HTTP request passes before it is routed."""

import asyncio
import re
from collections import Counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from postwicket.api.failures import error_response
from postwicket.clock import MINUTE, SECOND, Clock
from postwicket.errors import Error, invalid
from postwicket.settings import Settings

BODY_BYTES = 4 * 1024**2
MAIL_BODY_BYTES = 36 * 1024**2  # 25 MB of attachments, as base64.
BYTES_IN_FLIGHT = 128 * 1024**2
BODY_PAUSE_SECONDS = 30
REQUESTS_IN_FIVE_SECONDS = 5000  # From one address.
FAILED_SIGN_INS_PER_MINUTE = 20
OPEN_REQUESTS = 10_000  # Only waits stay open, so this is their limit.
OPEN_REQUESTS_PER_KEY = 5000

_SMALL = 64 * 1024
_CARRIES_MAIL = re.compile(r"/(send|reply|forward|drafts(/[^/]+)?|dev/inbound)$")


def _busy(code: str, message: str, seconds: int) -> Error:
    return Error(429, code, message, retry_after_seconds=seconds)


class _Tally:
    """Counts by address within a fixed window, and forgets them all when it ends."""

    def __init__(self, clock: Clock, window: int, limit: int, message: str) -> None:
        self._clock, self._window, self._limit, self._message = clock, window, limit, message
        self._ends = 0
        self._counts: Counter[str] = Counter()

    def count(self, address: str) -> Error | None:
        if (now := self._clock()) >= self._ends:
            self._ends, self._counts = now + self._window, Counter()
        self._counts[address] += 1
        if self._counts[address] <= self._limit:
            return None
        return _busy("rate_limited", self._message, (self._ends - now) // SECOND + 1)


class Edge:
    def __init__(self, app: ASGIApp, settings: Settings, clock: Clock) -> None:
        self._app = app
        self._limits_rate = not settings.dev
        self._requests = _Tally(clock, 5 * SECOND, REQUESTS_IN_FIVE_SECONDS, "Too many requests.")
        self._failures = _Tally(
            clock, MINUTE, FAILED_SIGN_INS_PER_MINUTE, "Too many failed sign-ins."
        )
        self._open: Counter[bytes] = Counter()
        self._open_total = 0
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, address = dict(scope["headers"]), (scope["client"] or ("",))[0]
        key = headers.get(b"authorization", b"")
        if refusal := self._refusal(scope, headers, address, key):
            return await error_response(refusal)(scope, receive, send)
        read, replaced = 0, False
        has_body = b"content-length" in headers or b"transfer-encoding" in headers

        async def receive_within_limits() -> Message:
            nonlocal read, has_body
            if not has_body:
                return await receive()
            try:
                async with asyncio.timeout(BODY_PAUSE_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise Error(408, "request_timeout", "The request's body stopped coming.") from None
            size, has_body = len(message.get("body", b"")), message.get("more_body", False)
            read += size
            self._in_flight += size
            if error := _too_large(scope, read):
                raise error
            if read > _SMALL and self._in_flight > BYTES_IN_FLIGHT:
                raise _busy("rate_limited", "Too many large requests at once.", 2)
            return message

        async def send_counting_failures(message: Message) -> None:
            # Only failures are slowed, so a guesser cannot lock out a neighbour's good key.
            nonlocal replaced
            if message.get("status") == 401 and (error := self._failures.count(address)):
                replaced = True
                await error_response(error)(scope, receive, send)
            if not replaced:
                await send(message)

        self._open[key] += 1
        self._open_total += 1
        try:
            answer = send_counting_failures if self._limits_rate else send
            return await self._app(scope, receive_within_limits, answer)
        finally:
            self._in_flight -= read
            self._open_total -= 1
            self._open[key] -= 1
            if not self._open[key]:
                del self._open[key]

    def _refusal(
        self, scope: Scope, headers: dict[bytes, bytes], address: str, key: bytes
    ) -> Error | None:
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return invalid("A URL cannot hold the character U+0000.")
        if self._open_total >= OPEN_REQUESTS or self._open[key] >= OPEN_REQUESTS_PER_KEY:
            return _busy("too_many_waits", "Too many requests are open at once.", 5)
        too_large = _too_large(scope, int(headers.get(b"content-length", 0)))
        return too_large or (self._requests.count(address) if self._limits_rate else None)


def _too_large(scope: Scope, size: int) -> Error | None:
    if size <= BODY_BYTES:
        return None
    limit = MAIL_BODY_BYTES if _CARRIES_MAIL.search(scope["path"]) else BODY_BYTES
    message = f"This request's body can be up to {limit // 1024**2} MB."
    return Error(413, "request_too_large", message) if size > limit else None
