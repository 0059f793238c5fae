"""How soon mail that one node accepts wakes a waiter on another.

    python -m bench.cluster [--mails 500]

Three nodes share a PostgreSQL that flushes every commit. The time runs from the end of a mail's
DATA to the waiter's whole answer, so it includes reading, screening and storing the mail.
"""

import argparse
import smtplib
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import orjson

from bench import mailload
from bench.timing import Http, p99
from rigs.postgres import Postgres
from rigs.server import Process
from rigs.stores import SECRET


def wake_ups(receiver, watcher, count, seed):
    inbox, taken = receiver.inbox(), []
    http, since = Http(watcher.http_port, watcher.owner_key), inbox["created_at"]
    with smtplib.SMTP("127.0.0.1", receiver.smtp_port, "bench.example.test") as smtp:
        smtp.ehlo()
        for to, raw in mailload.generate(count, [inbox["address"]], seed):
            http.ask(f"/v1/inboxes/{inbox['id']}/messages/wait?since={since}")
            smtp.mail("load@example.test")
            smtp.rcpt(to)
            smtp.docmd("DATA")
            data = raw.replace(b"\r\n.", b"\r\n..") + b".\r\n"
            time.sleep(0.01)  # The waiter has looked once, and sleeps.
            began = time.perf_counter()
            smtp.send(data)
            answer = http.answer()
            taken.append((time.perf_counter() - began) * 1000)
            assert smtp.getreply()[0] == 250
            since = orjson.loads(answer)["data"]["created_at"]
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=500)
    count = parser.parse_args().mails
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Postgres(durable=True)).new_database()
        shared = {"database_url": url, "secret": SECRET, "owner_key": "mr_for_the_benchmark"}
        nodes = []
        for n in range(3):
            nodes.append(Process(folder / f"node{n}", **shared))
            stack.callback(nodes[-1].stop)
        for name, watcher in (("another node", nodes[1]), ("the same node", nodes[0])):
            wake_ups(nodes[0], watcher, 50, seed=1)  # Warms both up.
            taken = wake_ups(nodes[0], watcher, count, seed=2)
            print(f"Wake-up on {name}: {statistics.median(taken):.1f} ms, p99 {p99(taken):.1f} ms")


if __name__ == "__main__":
    main()
