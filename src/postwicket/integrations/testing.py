"""A throwaway server and its inboxes, for the tests of a program that sends mail."""

import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from postwicket.integrations.toolkit import Toolkit
from postwicket.toolspec import MAX_WAIT

_GREETING = re.compile(r"serving (\S+) and SMTP on \[?(\S+?)\]?:(\d+)")


@dataclass(frozen=True)
class Inbox:
    """Each wait goes on from the one before. If nothing comes it fails the test, and says why."""

    address: str
    smtp_host: str
    smtp_port: int
    toolkit: Toolkit

    def wait_for_email(self, timeout: float = 10) -> dict[str, Any]:
        """The next email, as the tool gives it: `from`, `subject`, `text` and more."""
        return self._wait("wait_for_email", timeout)

    def wait_for_verification(
        self, sender: str | None = None, timeout: float = 10
    ) -> dict[str, Any]:
        """The newest email with a `code`, a `link` or both."""
        return self._wait("get_verification_code", timeout, sender=sender)

    def wait_for_code(self, sender: str | None = None, timeout: float = 10) -> str:
        return _required(self.wait_for_verification(sender, timeout), "code")

    def wait_for_link(self, sender: str | None = None, timeout: float = 10) -> str:
        return _required(self.wait_for_verification(sender, timeout), "link")

    def _wait(self, tool: str, timeout: float, **arguments: Any) -> dict[str, Any]:
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            left = deadline - time.monotonic()
            result = self.toolkit.call(tool, arguments | {"timeout_seconds": left})
            found = result.data
            if result.is_error or "held" in found:
                raise AssertionError(f"{self.address}: {found.get('held') or result.text}")
            if found.get("status", "found") == "found":
                return found
            if left <= MAX_WAIT:
                why = found["note"].partition(". ")[0].rstrip(".")
                raise AssertionError(f"{self.address}, after {timeout:g} s: {why}.")


def _required(found: dict[str, Any], name: str) -> str:
    __tracebackhide__ = True
    if name not in found:
        raise AssertionError(f"The email {found.get('subject')!r} has no {name}: {found}")
    return str(found[name])


@dataclass(frozen=True)
class Server:
    url: str
    smtp_host: str
    smtp_port: int
    api_key: str = field(repr=False)

    def inbox(self) -> Inbox:
        toolkit = Toolkit.create(f"test-{secrets.token_hex(6)}", url=self.url, api_key=self.api_key)
        return Inbox(toolkit.address, self.smtp_host, self.smtp_port, toolkit)


@contextmanager
def throwaway(folder: Path, smtp: str = "127.0.0.1:0") -> Iterator[Server]:
    """`postwicket serve --dev` in an empty folder."""
    key, log = f"mr_{secrets.token_hex(20)}", folder / "server.log"
    # The user's own settings would give it their real database and their real way out.
    env = {name: value for name, value in os.environ.items() if "POSTWICKET_" not in name.upper()}
    line = [sys.executable, "-m", "postwicket", "serve", "--dev", "--data", str(folder / "data")]
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [*line, "--http", "127.0.0.1:0", "--smtp", smtp],
            env=env | {"POSTWICKET_OWNER_KEY": key},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            errors="replace",
        ) as process,
    ):
        try:
            found = next(filter(None, map(_GREETING.search, process.stdout or ())), None)
            if found is None:
                raise RuntimeError(f"Postwicket did not start: {log.read_text(errors='replace')}")
            yield Server(found[1], found[2], int(found[3]), key)
        finally:
            process.terminate()
