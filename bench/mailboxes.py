"""Connected mailboxes against Dovecot on loopback: a backlog, new mail, and many idle ones.

    PYTHONPATH=tests python -m bench.mailboxes [--backlog 10000] [--idle 50] [--rounds 100]

Without --triage, triage is switched off, so that the figures are those of syncing. CPU time and
memory are the server's own, read from /proc. Dovecot takes half a second to announce new mail.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from bench import mailload
from bench.timing import Http, p99, resident_mb
from rigs.dovecot import Dovecot
from rigs.server import Process


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def backlog(server, dovecot, count, triage):
    user = dovecot.user()
    inbox = user.connect(server, triage=triage)
    path, memory = f"/v1/inboxes/{inbox['id']}", [0]
    server.stop()
    for seed, start in enumerate(range(0, count, 1000)):
        load = mailload.generate(min(1000, count - start), [user.address], seed)
        user.drop_in(raw for _, raw in load)
    with user.app() as app:  # Dovecot indexes new files once, which a real server did long ago.
        app.fetch(app.search(), ["RFC822.SIZE"])
    server.start()
    http = Http(server.http_port, server.owner_key)
    began, cpu = time.perf_counter(), cpu_seconds(server)
    while http.json(path)["mailbox"]["last_sync_at"] == inbox["mailbox"]["last_sync_at"]:
        memory.append(resident_mb(server.process.pid))
        time.sleep(0.1)
    taken, cpu = time.perf_counter() - began, cpu_seconds(server) - cpu
    stored = sum(1 for _ in every_message(http, path))
    assert stored == count, f"{stored} of {count} messages were stored"
    early = max(memory[: len(memory) // 4 + 1])
    print(f"backlog of {count}: {count / taken:.0f} a second, {cpu / count * 1000:.2f} ms CPU each")
    print(f"  memory: {early:.0f} MB at most in the first quarter, {max(memory):.0f} MB in all")
    return user, inbox


def every_message(http, path):
    cursor = ""
    while cursor is not None:
        page = http.json(f"{path}/messages?view=summary&limit=100&cursor={cursor}")
        yield from page["data"]
        cursor = page["next_cursor"]


def new_mail(server, user, inbox, rounds):
    """From the server's answer to APPEND until a waiting client has the message."""
    http, path, taken = Http(server.http_port, server.owner_key), f"/v1/inboxes/{inbox['id']}", []
    since = server.messages(inbox, limit=1)[0]["created_at"]
    with user.app() as app:
        for _, raw in mailload.generate(rounds, [user.address], seed=-1):
            app.append("INBOX", raw)
            began = time.perf_counter()
            found = http.json(f"{path}/messages/wait?timeout=30&since={since}")["data"]
            taken.append((time.perf_counter() - began) * 1000)
            since = found["created_at"]
            time.sleep(0.1)  # So that the next one finds the connection idling.
    print(f"new mail: {statistics.median(taken):.0f} ms median, {p99(taken):.0f} ms p99")


def idle(server, dovecot, count, seconds=10):
    before = resident_mb(server.process.pid)
    for _ in range(count):
        dovecot.user().connect(server)
    cpu = cpu_seconds(server)
    time.sleep(seconds)
    share, after = (cpu_seconds(server) - cpu) / seconds, resident_mb(server.process.pid)
    print(f"{count} idle mailboxes: {after - before:+.0f} MB, {share:.1%} of a core")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=10_000)
    parser.add_argument("--idle", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--triage", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Dovecot() as dovecot:
        server = Process(Path(folder) / "data")
        try:
            idle(server, dovecot, given.idle)
            user, inbox = backlog(server, dovecot, given.backlog, given.triage)
            new_mail(server, user, inbox, given.rounds)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
