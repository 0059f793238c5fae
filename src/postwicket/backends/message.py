"""From a payload to a finished message, for callers that bring none."""

from dataclasses import replace
from datetime import UTC, datetime
from email.utils import make_msgid

from postwicket.backends.contract import EmailPayload
from postwicket.errors import invalid
from postwicket.mail.addresses import parse_addresses
from postwicket.mail.compose import compose
from postwicket.mail.records import Address, Letter


def mailbox(text: str) -> Address:
    found = parse_addresses(text)
    if len(found) != 1:
        raise invalid(f"{text[:200]!r} is not one address. Give each as an item of its own.")
    return found[0]


def bare(text: str) -> str:
    """The address alone, fit for a command line, or an `Error`."""
    return mailbox(text).address


def finished(email: EmailPayload) -> EmailPayload:
    """The payload with `raw` set, or an `Error` if it cannot be written as a message."""
    if email.raw is not None:
        return email
    if email.has_attachments:
        raise invalid("Attachments travel in `raw`. Set it to the finished message.")
    sender = mailbox(email.from_addr)
    letter = Letter(
        sender=sender,
        to=[mailbox(one) for one in email.to],
        cc=[mailbox(one) for one in email.cc],
        subject=email.subject,
        text=email.body if email.body or not email.html else None,
        html=email.html,
        message_id=make_msgid(domain=sender.address.rpartition("@")[2]),
        date=datetime.now(UTC),
    )
    return replace(email, raw=compose(letter))
