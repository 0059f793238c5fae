import subprocess
import sys
from dataclasses import replace

import pytest

from postwicket.backends import (
    EmailBackend,
    EmailPayload,
    InMemoryEmailBackend,
    Outcome,
    ResendBackend,
    backend_from_url,
)
from rigs.resend import KEY

pytestmark = pytest.mark.anyio

ANN, BOB = "ann@example.org", "bob@example.org"
MAIL = EmailPayload(to=[ANN, BOB], subject="Hi", body="Hello")


class Simple(EmailBackend):
    def __init__(self, result=True):
        self.result, self.got = result, []

    async def send(self, email):
        self.got.append(email.to)
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


@pytest.fixture(params=["memory", "simple", "smtp", "resend"])
async def rig(request, relay, resend):
    """A backend, and a function that lists the recipients of each message that left."""
    memory, simple = InMemoryEmailBackend(), Simple()
    backend, left = {
        "memory": (memory, lambda: [m.to + m.cc + m.bcc for m in memory.sent]),
        "simple": (simple, lambda: simple.got),
        "smtp": (backend_from_url(relay.url), lambda: [m.recipients for m in relay.accepted]),
        "resend": (
            ResendBackend(KEY, base_url=resend.url),
            lambda: [m["to"] + m.get("cc", []) + m.get("bcc", []) for m in resend.accepted],
        ),
    }[request.param]
    yield backend, left
    await backend.close()


async def test_send_reaches_everyone(rig):
    backend, left = rig
    assert backend.cannot_carry(MAIL) is None
    assert await backend.send(MAIL) is True
    assert left() == [[ANN, BOB]]


async def test_the_handover_is_announced_once_and_first(rig):
    (backend, left), seen = rig, []

    async def record():
        seen.append(list(left()))

    delivery = await backend.deliver(MAIL, record)
    assert seen == [[]]
    assert list(delivery.outcomes) == [ANN, BOB]
    assert delivery.accepted


@pytest.mark.parametrize("error", [OSError("disk full"), TimeoutError(), ValueError()])
async def test_nothing_leaves_if_the_handover_cannot_be_recorded(rig, error):
    backend, left = rig

    async def fail():
        raise error

    with pytest.raises(type(error)):
        await backend.deliver(MAIL, fail)
    assert await backend.send(replace(MAIL, to=[BOB]))
    assert left() == [[BOB]]


async def test_only_the_envelope_is_delivered_to(rig):
    backend, left = rig
    assert (await backend.deliver(replace(MAIL, recipients=[]))).outcomes == {}
    delivery = await backend.deliver(replace(MAIL, cc=["hosted@example.com"], recipients=[BOB]))
    assert (list(delivery.outcomes), left()) == ([BOB], [[BOB]])


async def test_a_recipient_named_twice_gets_one_copy(rig):
    backend, left = rig
    assert (await backend.deliver(replace(MAIL, cc=[ANN.upper()]))).accepted
    assert left() == [[ANN, BOB]]


async def test_copies_are_carried_or_refused_but_never_dropped(rig):
    backend, left = rig
    email = replace(MAIL, cc=["cy@example.org"], bcc=["di@example.org"])
    delivery = await backend.deliver(email)
    if reason := backend.cannot_carry(email):
        assert (set(delivery.outcomes.values()), left()) == ({Outcome("rejected", reason)}, [])
    else:
        assert (delivery.accepted, left()) == (True, [email.envelope])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"bcc": ["x@example.org"]}, "Bcc"),
        ({"cc": ["x@example.org"]}, "Cc"),
        ({"has_attachments": True}, "attachments"),
        ({"html": "<p>Hi</p>"}, "HTML"),
        ({"raw": b"Subject: Hi\r\nReply-To: x@example.org\r\n\r\nHello"}, "Reply-To"),
    ],
)
def test_a_simple_backend_names_what_it_would_lose(change, named):
    assert f"without {named}," in Simple().cannot_carry(replace(MAIL, **change))


def test_a_simple_backend_carries_a_reply():
    raw = b"In-Reply-To: <a@example.org>\r\n\r\nReply-To: quoted@example.org"
    assert Simple().cannot_carry(replace(MAIL, raw=raw)) is None


@pytest.mark.parametrize(
    ("result", "state"), [(False, "rejected"), (None, "unknown"), (OSError("hunter2"), "unknown")]
)
async def test_a_simple_backends_failure_is_never_retried(result, state):
    outcome = (await Simple(result).deliver(MAIL)).outcomes[ANN]
    assert outcome.state == state
    assert "hunter2" not in outcome.detail


def test_a_servers_words_become_one_storable_line():
    assert Outcome("rejected", "550 a\nb\x00\udcff\x1b").detail == "550 a b"


def test_importing_loads_no_transport():
    probe = "import sys, postwicket.backends; print({'httpx', 'aiosmtplib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
