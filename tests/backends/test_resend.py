import base64
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from postwicket.backends import EmailPayload, ResendBackend
from postwicket.mail.compose import compose
from postwicket.mail.records import Address, File, Letter
from rigs.programs import free_port
from rigs.resend import KEY, LOSE_ANSWER

pytestmark = pytest.mark.anyio

ANN, BOB = "ann@example.org", "bob@example.org"
MAIL = EmailPayload([ANN], "Hi", "Hello")


@pytest.fixture
async def backend(resend, monkeypatch):
    monkeypatch.setattr("postwicket.backends.resend.PAUSES", (0, 0))
    backend = ResendBackend(KEY, base_url=resend.url)
    yield backend
    await backend.close()


async def test_a_whole_reply_is_carried(backend, resend):
    letter = Letter(
        sender=Address("me@example.com", "Zoë"),
        to=[Address(ANN, 'Doe, "Ann"')],
        reply_to=[Address("desk@example.com")],
        subject="Re: Grüße",
        message_id="<2@example.com>",
        date=datetime(2026, 1, 1, tzinfo=UTC),
        text="Hello\n",
        html="<p>Hello</p>\n",
        files=[File("ü.bin", "application/pdf", bytes(range(256)))],
        in_reply_to="<1@example.org>",
        references=["<0@example.org>", "<1@example.org>"],
        headers={"Auto-Submitted": "auto-replied"},
    )
    delivery = await backend.deliver(replace(MAIL, bcc=[BOB], raw=compose(letter)))
    assert delivery.provider_message_id == "id-1"
    content = base64.b64encode(bytes(range(256))).decode()
    assert resend.accepted[0] == {
        "from": "Zoë <me@example.com>",
        "to": [f'"Doe, \\"Ann\\"" <{ANN}>'],
        "bcc": [BOB],
        "reply_to": ["desk@example.com"],
        "subject": "Re: Grüße",
        "text": "Hello\n",
        "html": "<p>Hello</p>\n",
        "attachments": [
            {"filename": "ü.bin", "content": content, "content_type": "application/pdf"}
        ],
        "headers": {
            "Message-Id": "<2@example.com>",
            "In-Reply-To": "<1@example.org>",
            "References": "<0@example.org> <1@example.org>",
            "Auto-Submitted": "auto-replied",
        },
    }


@pytest.mark.parametrize(
    ("script", "state", "copies"),
    [
        ([(429, "rate_limit_exceeded")], "deferred", 0),
        ([(403, "invalid_api_key")], "deferred", 0),
        ([(403, "validation_error")], "rejected", 0),
        ([(422, "invalid_attachment")], "rejected", 0),
        ([(500, "application_error")], "accepted", 1),
        ([(500, "application_error")] * 3, "unknown", 0),
        ([LOSE_ANSWER], "accepted", 1),
        ([LOSE_ANSWER, (409, "concurrent_idempotent_requests")], "accepted", 1),
        ([LOSE_ANSWER, (429, "rate_limit_exceeded"), (429, "rate_limit_exceeded")], "unknown", 1),
    ],
)
async def test_each_answer_gives_the_true_state(backend, resend, script, state, copies):
    resend.script += script
    outcome = (await backend.deliver(MAIL)).outcomes[ANN]
    assert (outcome.state, len(resend.accepted)) == (state, copies)
    assert KEY not in outcome.detail


async def test_nobody_listening_is_deferred():
    backend = ResendBackend(KEY, base_url=f"http://127.0.0.1:{free_port()}")
    assert (await backend.deliver(MAIL)).outcomes[ANN].state == "deferred"


async def test_the_same_key_sends_once_to_each_envelope(backend, resend):
    email = replace(MAIL, cc=[BOB], idempotency_key="m1")
    for recipient in (ANN, ANN, BOB):
        assert await backend.send(replace(email, recipients=[recipient]))
    assert [message["to"] for message in resend.accepted] == [[ANN], [BOB]]


async def test_a_blind_copy_is_never_moved_into_to(backend, resend):
    delivery = await backend.deliver(replace(MAIL, bcc=[BOB], recipients=[BOB]))
    assert (delivery.outcomes[BOB].state, resend.accepted) == ("rejected", [])
