"""Several nodes on one real PostgreSQL."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psycopg
import pytest

from postwicket.errors import Error
from postwicket.store import jobs
from postwicket.store.engines import open_engine
from rigs.postgres import Postgres
from rigs.programs import until
from rigs.relay import Relay
from rigs.server import Process, Threaded, command, mail
from rigs.stores import SECRET, settings_of

OWNER_KEY = "mr_the_owner_of_every_node"
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


@pytest.fixture(scope="module")
def fragile():
    """A PostgreSQL that these tests may crash."""
    with Postgres() as running:
        yield running


@pytest.fixture
def shared(fragile):
    return {"database_url": fragile.new_database(), "secret": SECRET, "owner_key": OWNER_KEY}


@pytest.fixture
def node(tmp_path, shared):
    """Each has a folder of its own: they share the database and nothing else."""
    numbers = itertools.count()

    def one(kind=Threaded, **options):
        pw = kind(tmp_path / f"node{next(numbers)}", **shared | options)
        pw.owner_key = OWNER_KEY
        started.callback(pw.stop)
        return pw

    with ExitStack() as started:
        yield one


def waiter(pool, pw, box):
    """A wait that has looked once, and now sleeps for longer than the test will wait for it."""
    path = f"/v1/inboxes/{box['id']}/messages/wait"
    waiting = pool.submit(pw.call, "GET", path, since=box["created_at"], timeout=60)
    until(lambda: f"inbox:{box['id']}" in pw.room.db.signals._waiters)
    pw.call("GET", f"/v1/inboxes/{box['id']}")
    return waiting


def test_a_waiter_is_woken_from_another_node_even_if_listen_was_lost(node, shared, monkeypatch):
    a, b = node(), node()
    with ThreadPoolExecutor() as pool:
        waiting = waiter(pool, b, box := a.inbox())
        assert a.deliver(box)["id"] == waiting.result(30)["data"]["id"]

        # B's listener is kept from coming back until the wake-up has been sent, and missed.
        waiting = waiter(pool, b, box := a.inbox())
        lost, may_return, connect = threading.Event(), threading.Event(), b.room.db.engine.connect

        def slowly():
            if threading.current_thread().name == "listen":
                lost.set()
                may_return.wait(60)
            return connect()

        monkeypatch.setattr(b.room.db.engine, "connect", slowly)
        with psycopg.connect(shared["database_url"]) as admin:
            admin.execute(f"SELECT pg_terminate_backend(pid) {OTHERS}")
        assert lost.wait(30)
        message = a.deliver(box)
        assert not waiting.done()
        may_return.set()
        assert waiting.result(30)["data"]["id"] == message["id"]


def test_readyz_follows_the_database_and_the_first_write_after_a_restart_works(node, fragile):
    a, b = node(), node()
    box = a.inbox()
    b.deliver(box)
    fragile.stop()
    try:
        refusal = a.http.get("/readyz").json()["error"]
        assert (refusal["code"], refusal["details"]) == ("not_ready", {"failed": ["database"]})
        assert a.call("GET", "/healthz") == {"status": "ok"}
    finally:
        fragile.start()
    assert b.deliver(box, "After.")["extracted_text"] == "After."
    a.advance(2)
    assert a.http.get("/readyz").is_success


def test_caps_and_idempotency_hold_across_nodes(node):
    nodes = [node(daily_send_limit=10) for _ in range(3)]
    path = f"/v1/inboxes/{nodes[0].inbox()['id']}/messages/send"
    note = {"to": "kim@example.net", "subject": "Note", "text": "Hello."}

    def send(pw, key):
        return pw.request("POST", path, note, headers={"Idempotency-Key": str(key)})

    with ThreadPoolExecutor(12) as pool:
        assert len({r.json()["id"] for r in pool.map(send, nodes * 4, ["same"] * 12)}) == 1
        answers = Counter(
            r.is_success or r.status_code for r in pool.map(send, nodes * 8, range(24))
        )
    assert answers == {True: 9, 429: 15}


def test_a_careless_database_setting_does_not_make_commits_unsafe(node, shared):
    pw, name = node(), shared["database_url"].rpartition("/")[2]
    with psycopg.connect(shared["database_url"]) as admin:
        admin.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
    with open_engine(settings_of(pw)).connect() as sql:
        assert sql.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


def test_a_node_with_another_secret_is_told_when_it_starts(node, shared, caplog):
    a = node()
    with pytest.raises(Error, match="same POSTWICKET_SECRET"):
        node(secret="some other long secret")

    without = node(secret=None)  # No credential is stored yet, so it may still take mail.
    assert "same POSTWICKET_SECRET" in caplog.text
    hook = {"url": f"{a.url}/hook", "events": ["draft.failed"]}
    assert without.refusal("POST", "/v1/webhooks", hook) == (503, "wrong_secret")
    a.call("POST", "/v1/webhooks", hook)
    with pytest.raises(Error, match="same POSTWICKET_SECRET"):
        without.restart()

    env = a.environment() | {"POSTWICKET_SECRET": "some other long secret"}
    assert "anew" in command("reset-secret", env=env).stdout
    assert node(secret="some other long secret").inbox()


class Load:
    """Clients that do what a good one does: on any failure, try the next node."""

    def __init__(self, nodes, box):
        self.nodes, self.box, self.path = nodes, box, f"/v1/inboxes/{box['id']}/messages"
        self.turns, self.numbers = itertools.count(), itertools.count()
        self.accepted, self.sent, self.seen, self.claimed = [], {}, [], []
        self.running = self.watching = True

    def insist(self, attempt):
        def somewhere():
            with suppress(OSError, httpx.TransportError):
                return attempt(self.nodes[next(self.turns) % len(self.nodes)])

        return until(somewhere, "any node to answer")

    def ask(self, method, path, json=None, **options):
        def attempt(pw):
            response = pw.request(method, path, json, **options)
            assert response.is_success or response.status_code == 503, response.text
            return response.is_success and response.json()

        return self.insist(attempt)

    def pour(self):
        def attempt(pw):
            with pw.smtp() as smtp:
                return smtp.sendmail("dana@example.org", [self.box["address"]], raw) == {}

        while self.running:
            raw = mail(self.box["address"], subject=(subject := f"Mail {next(self.numbers)}"))
            self.insist(attempt)
            self.accepted.append(subject)

    def send(self):
        while self.running:
            to = f"reader{next(self.numbers)}@example.net"
            note = {"to": to, "subject": "Note", "text": "Hello."}
            sent = self.ask("POST", f"{self.path}/send", note, headers={"Idempotency-Key": to})
            self.sent[to] = sent["id"]

    def watch(self):
        since = self.box["created_at"]
        while self.watching:
            options = {"since": since, "direction": "inbound", "timeout": 1}
            if message := self.ask("GET", f"{self.path}/wait", **options)["data"]:
                self.seen.append(message["subject"])
                since = message["created_at"]

    def claim(self):
        wanted = {"since": self.box["created_at"], "wait": 1, "limit": 50, "lease_seconds": 3600}
        while self.watching:
            for lease in self.ask("POST", f"{self.path}/claim", wanted)["data"]:
                self.claimed.append(lease["message"]["subject"])

    def goes_on(self):
        marks = len(self.accepted) + 25, len(self.sent) + 15
        until(lambda: len(self.accepted) > marks[0] and len(self.sent) > marks[1])


def test_three_nodes_survive_a_kill_and_a_database_crash(node, shared, fragile):
    with Relay() as relay, ThreadPoolExecutor(12) as pool:
        options = {
            "outbound": relay.url,
            "daily_send_limit": 10**6,
            "burst_send_limit": 10**6,
        }
        nodes = list(pool.map(lambda _: node(Process, **options), range(3)))
        # They started together, on an empty database, and set it up once.
        assert sum(pw.log.read_text().count("Traceback") for pw in nodes) == 0
        assert len(nodes[0].call("GET", "/v1/keys")["data"]) == 2
        load = Load(nodes, nodes[0].inbox())
        writers = [pool.submit(work) for work in (load.pour,) * 4 + (load.send,) * 2]
        readers = [pool.submit(load.watch), pool.submit(load.claim)]
        try:
            load.goes_on()
            nodes[0].kill()
            load.goes_on()
            fragile.stop()
            fragile.start()
            load.goes_on()
            nodes[0].start()
            load.goes_on()
            load.running = False
            for writer in writers:
                writer.result()
            settle(shared["database_url"])
            until(lambda: len(load.seen) >= len(load.accepted))
        finally:
            load.running = load.watching = False
        for reader in readers:
            reader.result()

    assert sorted(load.seen) == sorted(load.accepted)
    assert load.claimed and len(load.claimed) == len(set(load.claimed))  # Each has one holder.
    outcomes = Counter()
    for to, id in load.sent.items():
        [recipient] = nodes[1].call("GET", f"/v1/messages/{id}")["delivery"]
        outcomes[recipient["outcome"], relay.copies(to)] += 1
    # A node that dies while the relay has the message cannot know, and says so.
    assert set(outcomes) <= {("sent", 1), ("unknown", 0), ("unknown", 1)}
    assert outcomes["sent", 1] > outcomes.total() / 2
    total = len(load.accepted) + len(load.sent)
    assert nodes[2].cli("verify").stdout == f"Messages: {total:,}. Faults: none.\n"


def settle(url):
    """Wait for the last delivery, without waiting out the leases that were lost."""
    with psycopg.connect(url, autocommit=True) as admin:

        def done():
            free = "SELECT id FROM jobs WHERE kind = 'deliver' FOR UPDATE SKIP LOCKED"
            sooner = f"due_at = due_at - {jobs.LEASE // 100}"
            admin.execute(f"UPDATE jobs SET {sooner} WHERE id IN ({free})")
            admin.execute("NOTIFY postwicket, 'jobs:deliver'")
            return not admin.execute("SELECT 1 FROM jobs WHERE kind = 'deliver'").fetchall()

        until(done, "every delivery")
