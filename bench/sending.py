"""Sends from the API to a local relay (Mailpit).

python -m bench.sending [--messages 3000]
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.mailload import word
from bench.timing import Http, timings
from rigs.mailpit import mailpit
from rigs.programs import until
from rigs.server import Process


def run(server, pit, clients, count):
    path = f"/v1/inboxes/{server.inbox()['id']}/messages/send"
    before = pit.api.get("/info").json()["Messages"]

    def client(number):
        http = Http(server.http_port, server.owner_key)
        text = " ".join(word(number + n) for n in range(150))
        notes = [
            {"to": f"{word(n)}@example.net", "subject": word(n), "text": text}
            for n in range(count // clients)
        ]
        return timings(lambda note: http.get(path, note), notes)

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        taken = [ms for one in pool.map(client, range(clients)) for ms in one]
    until(lambda: pit.api.get("/info").json()["Messages"] - before >= len(taken), seconds=300)
    rate = len(taken) / (time.perf_counter() - start)
    median = statistics.median(taken)
    print(f"{clients:2} clients: {rate:.0f} a second at the relay, answered in {median:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=3000)
    count = parser.parse_args().messages
    with tempfile.TemporaryDirectory() as folder, mailpit(Path(folder)) as pit:
        caps = {"daily_send_limit": 10**9, "burst_send_limit": 10**9}
        server = Process(Path(folder) / "data", outbound=pit.url, **caps)
        try:
            for clients in (1, 4, 16):
                run(server, pit, clients, count)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
