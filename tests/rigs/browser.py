"""A person at the review page: over plain HTTP, or in real Chromium."""

import html
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from rigs.programs import need

# Chromium can reach loopback and nothing else, whatever a page or the browser itself asks for.
_OFFLINE = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Person:
    """Signed in, as a browser without script would be."""

    def __init__(self, server, key=None):
        self.http = httpx.Client(
            base_url=server.url, follow_redirects=True, timeout=60, trust_env=False, verify=False
        )
        home = self.http.post("/signin", data={"key": key or server.owner_key})
        assert home.is_success, home.text
        self.token = field(home.text, "token")

    def get(self, path, **query):
        response = self.http.get(path, params=query or None)
        assert response.is_success, f"{path}: {response.status_code} {response.text}"
        return response.text

    def submit(self, path, **fields):
        return self.http.post(path, data={"token": self.token} | fields)

    def post(self, path, **fields):
        """The page that a form leads to, when it must succeed."""
        response = self.submit(path, **fields)
        assert response.is_success, f"{path}: {response.status_code} {response.text}"
        return response.text


def field(page, name):
    return html.unescape(re.search(rf'name="{name}"[^>]*? value="([^"]*)"', page)[1])


@contextmanager
def chromium():
    program = need("chromium", "apt-get install chromium")
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    api.expect.set_options(timeout=30_000)
    with api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_OFFLINE)
        yield browser
        browser.close()


@contextmanager
def tracker():
    """A sender's server. Yields its URL and the paths that were asked of it."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()
