"""A real Mailpit on loopback: an SMTP server that is not ours, with an API to read what it got."""

import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from rigs.programs import free_port, need, until


@dataclass
class Mailpit:
    port: int
    api: httpx.Client

    @property
    def url(self):
        return f"smtp://127.0.0.1:{self.port}"

    def messages(self):
        """Every message as Mailpit parsed it, oldest first."""
        listed = self.api.get("/messages", params={"limit": 1000}).json()["messages"]
        return [self.api.get(f"/message/{one['ID']}").json() for one in reversed(listed)]

    def raw(self, message):
        return self.api.get(f"/message/{message['ID']}/raw").content

    def attachment(self, message, index=0):
        part = message["Attachments"][index]["PartID"]
        return self.api.get(f"/message/{message['ID']}/part/{part}").content


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def mailpit(folder, *options):
    program = need("mailpit", "micromamba install -c conda-forge mailpit")
    smtp, http = free_port(), free_port()
    command = [
        *(program, "--disable-version-check", "--smtp-disable-rdns", "--quiet", "--max", "0"),
        *("--database", folder / "mailpit.db"),
        *("--smtp", f"127.0.0.1:{smtp}", "--listen", f"127.0.0.1:{http}", *options),
    ]
    api = httpx.Client(base_url=f"http://127.0.0.1:{http}/api/v1", trust_env=False)
    with subprocess.Popen(command) as process, api:
        try:
            until(lambda: listening(smtp) and listening(http), "Mailpit to listen")
            yield Mailpit(smtp, api)
        finally:
            process.terminate()
