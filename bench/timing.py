"""A lean HTTP client and the figures that benchmarks print."""

import mmap
import socket
import statistics
import time
from pathlib import Path

import orjson


class Http:
    """One kept-alive connection that adds as little time of its own as it can."""

    def __init__(self, port, key=None):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.head = f"Host: 127.0.0.1:{port}\r\n" + (
            f"Authorization: Bearer {key}\r\n" if key else ""
        )

    def ask(self, path, body=None, method=None):
        payload = b"" if body is None else orjson.dumps(body)
        head = self.head + (
            f"Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n"
            if payload
            else ""
        )
        line = f"{method or ('POST' if payload else 'GET')} {path} HTTP/1.1\r\n"
        self.socket.sendall(f"{line}{head}\r\n".encode() + payload)

    def answer(self):
        status, headers = self.file.readline(), {}
        while line := self.file.readline().strip():
            name, _, value = line.lower().partition(b": ")
            headers[name] = value
        body = self.file.read(int(headers.get(b"content-length", 0)))
        while b"transfer-encoding" in headers:
            size = int(self.file.readline(), 16)
            body += self.file.read(size + 2)[:-2]
            if not size:
                break
        if status[9:10] != b"2":
            raise RuntimeError(f"{status.decode().strip()} {body[:300]!r}")
        return body

    def get(self, path, body=None, method=None):
        self.ask(path, body, method)
        return self.answer()

    def json(self, path, body=None, method=None):
        return orjson.loads(self.get(path, body, method) or b"null")


def timings(work, inputs):
    """Milliseconds for each input."""
    taken = []
    for one in inputs:
        start = time.perf_counter()
        work(one)
        taken.append((time.perf_counter() - start) * 1000)
    return taken


def median_ms(work, inputs):
    return statistics.median(timings(work, inputs))


def p99(values):
    return sorted(values)[len(values) * 99 // 100]


def resident_mb(pid):
    """Of a process and its children, on Linux."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return pages * mmap.PAGESIZE / 1024**2 + sum(map(resident_mb, " ".join(lists).split()))
