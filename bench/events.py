"""How soon a waiting client hears of mail, what idle ones cost, and how fast webhooks go out.

    PYTHONPATH=tests python -m bench.events [--waiters 2000] [--mails 500] [--deliveries 5000]

The server is a process of its own. Its CPU time is read from /proc, so this needs Linux.
"""

import argparse
import asyncio
import os
import resource
import smtplib
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import orjson
from aiohttp import web
from websockets.sync.client import connect

from bench import mailload
from bench.timing import Http, p99
from rigs.server import Process

WARM_UP = 20  # The first mail of each kind loads its word lists.


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def park(server, count):
    """Idle waiters, ten to an inbox."""
    waiters = []
    for number in range(count):
        if number % 10 == 0:
            inbox = server.inbox()
        waiters.append(Http(server.http_port, server.owner_key))
        waiters[-1].ask(f"/v1/inboxes/{inbox['id']}/messages/wait?timeout=60")
    time.sleep(2)
    return waiters


def wake_ups(server, inbox, count, seed, ask, hear):
    """Milliseconds from the last byte of DATA to the whole message in the client's hands."""
    taken = []
    with smtplib.SMTP("127.0.0.1", server.smtp_port, "bench.example.test") as smtp:
        smtp.ehlo()
        for to, raw in mailload.generate(WARM_UP + count, [inbox["address"]], seed):
            ask()
            smtp.mail("load@example.test")
            smtp.rcpt(to)
            smtp.docmd("DATA")
            smtp.send(raw.replace(b"\r\n.", b"\r\n..") + b".\r\n")
            start = time.perf_counter()
            hear()
            taken.append((time.perf_counter() - start) * 1000)
            smtp.getreply()
    del taken[:WARM_UP]
    return f"p50 {statistics.median(taken):.1f} ms, p99 {p99(taken):.1f} ms"


def latencies(server, count):
    inbox, http = server.inbox(), Http(server.http_port, server.owner_key)
    path, since = f"/v1/inboxes/{inbox['id']}/messages", inbox["created_at"]

    def waited():
        nonlocal since
        since = orjson.loads(http.answer())["data"]["created_at"]

    ask = lambda: http.ask(f"{path}/wait?since={since}")  # noqa: E731
    print("wait:  ", wake_ups(server, inbox, count, 1, ask, waited))
    http.get(f"{path}/claim", {})
    ask = lambda: http.ask(f"{path}/claim", {"wait": 30})  # noqa: E731
    print("claim: ", wake_ups(server, inbox, count, 2, ask, http.answer))
    with connect(server.call("POST", "/v1/stream/token")["url"], proxy=None) as socket:
        socket.recv()
        socket.send('{"type": "subscribe", "event_types": ["message.received"]}')
        socket.recv()
        print("stream:", wake_ups(server, inbox, count, 3, lambda: None, socket.recv))


async def webhooks(server, count, payload, seed):
    """A paused inbox stores the mail, so that resuming it times the deliveries alone."""
    seen, done = set(), asyncio.Event()

    async def receive(request):
        await request.read()
        seen.add(request.headers["X-Mailroom-Delivery"])
        if len(seen) == count:
            done.set()
        return web.Response(status=204)

    runner = web.ServerRunner(web.Server(receive, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    inbox, url = server.inbox(), f"http://127.0.0.1:{runner.addresses[0][1]}/"
    chosen = {"inbox_ids": [inbox["id"]], "events": ["message.received"], "payload": payload}
    server.call("POST", "/v1/webhooks", {"url": url, **chosen})
    server.call("POST", f"/v1/inboxes/{inbox['id']}/pause")
    mail = mailload.generate(count, [inbox["address"]], seed)
    await mailload.send("127.0.0.1", server.smtp_port, mail, 16)
    await asyncio.sleep(2)
    start, cpu = time.perf_counter(), cpu_seconds(server)
    server.call("POST", f"/v1/inboxes/{inbox['id']}/resume")
    await asyncio.wait_for(done.wait(), 300)
    rate, cost = count / (time.perf_counter() - start), (cpu_seconds(server) - cpu) / count
    print(f"webhooks, {payload}: {rate:.0f} a second, {cost * 1000:.2f} ms of CPU each")
    await runner.cleanup()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in (("waiters", 2000), ("mails", 500), ("deliveries", 5000)):
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        server = Process(Path(folder) / "data", database_url=options.database_url)
        stack.callback(server.stop)
        waiters, cpu = park(server, options.waiters), cpu_seconds(server)
        time.sleep(5)
        spent = cpu_seconds(server) - cpu
        print(f"{len(waiters)} idle waiters: {spent * 1000:.0f} ms of CPU in 5 s")
        latencies(server, options.mails)
        for seed, payload in enumerate(("full", "envelope"), 4):
            asyncio.run(webhooks(server, options.deliveries, payload, seed))


if __name__ == "__main__":
    main()
