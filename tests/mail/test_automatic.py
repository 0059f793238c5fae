import pytest

from postwicket.mail.read import read


def reading(headers, body="Thanks.", **options):
    return read(f"{headers}\nFrom: dana@x.test\n\n{body}".encode(), **options)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Auto-Submitted: Auto-Replied (vacation)", "Back soon."),
        ("X-Autoreply: yes", "Back soon."),
        ("Subject: Automatic reply: Undeliverable goods", "Kim could not be reached: kim@x.test"),
        ("Subject: Abwesenheitsnotiz: Plans", "Bis bald."),
        ("Subject: 自动回复：Plans", "谢谢"),
        ("Subject: Re: Plans", "I am out of the office with limited access to email."),
    ],
)
def test_automatic_answers(headers, body):
    found = reading(headers, body)
    assert found.auto_reply and found.automatic and not found.report


@pytest.mark.parametrize(
    "headers",
    [
        "Auto-Submitted: auto-generated",
        "Precedence: bulk",
        "List-Id: <a.x>",
        "From: no_reply@x.test",
        "From: noreply@mail.x.test\nReply-To: help@x.test",
    ],
)
def test_bulk_mail_is_automatic_but_answers_nothing(headers):
    found = reading(headers)
    assert found.automatic and not found.auto_reply


def test_an_empty_envelope_sender_is_automatic():
    assert reading("Subject: Hi", null_sender=True).automatic


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Auto-Submitted: no", "Thanks."),
        ("Subject: Out of office policy", "Please read it."),
        ("Subject: Re: Automatic reply: Plans", "Enjoy the break."),
        ("Subject: Re: Plans", "I'm on vacation next week. Can we meet on Friday if it's urgent?"),
        ("From: no-reply@forms.test\nReply-To: kim@x.test", "Do you ship to Peru?"),
        ("From: bruno.reply@x.test", "Hello."),
    ],
)
def test_a_person_is_not_taken_for_a_machine(headers, body):
    assert not reading(headers, body).automatic
