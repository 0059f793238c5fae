"""A steady mixed load, with the server's memory and open files over time. Linux only.

    python -m bench.soak [--minutes 10] [--database postgres] [--rate 100]

Each second it delivers `--rate` mails, waits, lists, reads, searches, claims, sends, scrapes the
metrics and uses up a temporary inbox. It fails if memory in the last quarter is over 10% above the
second quarter's, or if `verify` finds a fault.
"""

import argparse
import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench import mailload
from bench.timing import Http
from rigs.postgres import Postgres
from rigs.relay import Relay
from rigs.server import Process


def footprint(pid):
    """Resident megabytes and open files."""
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return int(status["VmRSS"].split()[0]) / 1024, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def one_round(pw, http, inbox, rate, seed):
    here = f"/v1/inboxes/{inbox['id']}/messages"
    brief = http.json("/v1/inboxes", {"ttl_seconds": 60})
    waiter = Http(pw.http_port, pw.owner_key)
    waiter.ask(f"/v1/inboxes/{brief['id']}/messages/wait?since={brief['created_at']}")
    mail = mailload.generate(rate, [brief["address"], *[inbox["address"]] * rate], seed)
    asyncio.run(mailload.send("127.0.0.1", pw.smtp_port, mail, connections=4))
    waiter.answer()
    waiter.socket.close()
    http.get(f"/v1/inboxes/{brief['id']}", method="DELETE")
    http.get(f"{here}?view=summary&limit=50")
    http.get(f"/v1/search?q={mailload.word(seed % 5000)}")
    for lease in http.json(f"{here}/claim", {"limit": 10})["data"]:
        id = lease["message"]["id"]
        http.get(f"/v1/messages/{id}")
        http.get(f"/v1/messages/{id}/ack", {"lease_id": lease["lease_id"]})
    for n in range(5):
        http.get(f"{here}/send", {"to": f"r{seed}.{n}@example.net", "subject": "Hi", "text": "Hi."})
    http.get("/metrics")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--rate", type=int, default=100, help="mails a second, at least 2")
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        relay = stack.enter_context(Relay())
        options = {"outbound": relay.url, "daily_send_limit": 10**9, "burst_send_limit": 10**9}
        if given.database == "postgres":
            options["database_url"] = stack.enter_context(Postgres(durable=True)).new_database()
        pw = Process(folder / "data", **options)
        stack.callback(pw.stop)
        inbox, http, samples = pw.inbox(), Http(pw.http_port, pw.owner_key), []
        began = time.monotonic()
        for round in itertools.count(1):
            one_round(pw, http, inbox, given.rate, round)
            relay.accepted.clear()
            samples.append(footprint(pw.process.pid))
            if round >= 4 and time.monotonic() - began >= given.minutes * 60:
                break
            time.sleep(max(0, began + round - time.monotonic()))
        memory = []
        for n in range(4):
            quarter = samples[n * round // 4 : (n + 1) * round // 4]
            megabytes, files = map(statistics.median, zip(*quarter, strict=True))
            print(f"Quarter {n + 1}: {megabytes:.0f} MB, {files:.0f} open files")
            memory.append(megabytes)
        checked = pw.cli("verify", check=False)
        print(checked.stdout + checked.stderr, end="")
    sys.exit(checked.returncode or int(memory[3] > memory[1] * 1.1))


if __name__ == "__main__":
    main()
