"""Take a report apart: the server's own words, its fields, and the message that it returns."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import re2

from postwicket.mail import fields, wordlists
from postwicket.mail.charsets import decode, unix_lines
from postwicket.mail.html import read_html
from postwicket.mail.records import Parsed
from postwicket.mail.structure import Entity, Splitter

MAX_READ = 32 * 1024  # Of each piece. A server's explanation comes first and is far shorter.
MAX_RECIPIENTS = 100

_STATUS_TYPES = ("message/delivery-status", "message/global-delivery-status")
FEEDBACK_TYPE = "message/feedback-report"
_RETURNED_TYPES = (
    "message/rfc822",
    "message/global",
    "message/global-headers",
    "message/rfc822-headers",
    "text/rfc822-headers",
    "text/rfc822-header",
)

_WORDS = wordlists.load("reports")
_RETURNED = re2.compile(
    rf"(?im)^(?:[^\pL\pN\n]*{_WORDS['returned']}[^\n]{{0,60}}$"
    r"|[ >|]*(?:received: +(?:from|by|\()|return-path:|dkim-signature:))"
)
_FIELD = re.compile(r"^[ >|]{0,8}([A-Za-z][\w-]{1,40}) ?:(.*(?:\n[ \t]+(?![\w-]+: )\S.*)*)", re.M)
_ADDRESS = re.compile(
    r"(?<![\w+%&])(?!SMTP=)\w[\w.+=%&'-]{0,127}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,9}+"
)
_NOT_A_RECIPIENT = re.compile(rf"{_WORDS['not_recipient']}[^\w@]*$")
_RECIPIENT_CUE = re.compile(rf"(?:^|{_WORDS['recipient_cues']})[^\w@]*$")
_COPIED_HEADER = re.compile(r"\W*(?:to|cc):")
_SYSTEM = re.compile(r"(?:mailer-daemon|postmaster|abuse|support|helpdesk)@")


@dataclass(slots=True)
class Notice:
    words: str  # What the server says to a person, without the returned message.
    fields: str  # The machine-readable part, or "".
    returned: dict[str, str]  # Headers of the returned message.


def take_apart(raw: bytes, mail: Parsed, text: str) -> Notice:
    """`text` is the mail's readable body."""
    root = Splitter(raw).message()
    leaves = list(root.leaves())
    if not text.strip():
        # Some gateways explain in an attachment, or before the first boundary.
        notes = [leaf for leaf in leaves if leaf.media_type in ("text/plain", "text/html")]
        text = _text(notes[0]) if notes else decode(root.source[root.start :][:MAX_READ])
    text = unix_lines(text[:MAX_READ])
    # A marker that opens the text heads the explanation, not a copy.
    copy = _RETURNED.search(text, len(text) - len(text.lstrip()) + 20)
    words, inline = (text[: copy.start()], text[copy.start() :]) if copy else (text, "")
    machine = [leaf for leaf in leaves if leaf.media_type in (*_STATUS_TYPES, FEEDBACK_TYPE)]
    attached = [leaf for leaf in leaves if leaf.media_type in _RETURNED_TYPES]
    returned = _text(attached[0]).lstrip().partition("\n\n")[0] if attached else inline
    return Notice(
        words=words,
        fields=_text(machine[0]) if machine else "",
        returned=dict(reversed(fields_in(returned))),
    )


def _text(entity: Entity) -> str:
    with suppress(ValueError):
        text = decode(entity.content()[:MAX_READ], entity.parameters.get("charset", ""))
        return read_html(text).text if entity.media_type == "text/html" else unix_lines(text)
    return ""


def fields_in(text: str) -> list[tuple[str, str]]:
    """Every "Name: value" in order, with the name in lower case."""
    return [(name.lower(), " ".join(value.split())) for name, value in _FIELD.findall(text)]


def addresses_in(text: str) -> list[str]:
    return [address.lower() for address in _ADDRESS.findall(text[:MAX_READ])]


def first_address(*texts: str) -> str | None:
    return next((address for text in texts for address in addresses_in(text)), None)


def returned_id(notice: Notice, mail: Parsed) -> str | None:
    """The Message-ID of the mail that the report is about."""
    quoted = dict(fields_in(notice.words + "\n" + notice.fields))
    for value in (
        notice.returned.get("message-id"),
        quoted.get("original-message-id") or quoted.get("x-original-message-id"),
        mail.header("x-original-message-id") or mail.in_reply_to,
        quoted.get("message-id"),
        mail.references[-1] if mail.references else None,
    ):
        if ids := fields.message_ids(value or ""):
            return ids[0]
    return None


def named_recipient(notice: Notice, mail: Parsed) -> str | None:
    """The address that a free-form explanation is about."""
    ours = {address for address, _ in [*mail.to, *filter(None, [mail.sender])]}
    ours.update(addresses_in(notice.returned.get("from", "")))
    written_to = addresses_in(f"{notice.returned.get('to', '')} {notice.returned.get('cc', '')}")
    best, best_rank = None, 0
    for found in islice(_ADDRESS.finditer(notice.words), 3 * MAX_RECIPIENTS):
        address = found[0].lower()
        before = notice.words[max(0, found.start() - 60) : found.start()].lower()
        line = before.rpartition("\n")[2]
        if _NOT_A_RECIPIENT.search(before):
            continue
        if address in ours or _SYSTEM.match(address):
            rank = 2 if address in written_to or not line.strip(" <") else 0
        elif _COPIED_HEADER.match(line):
            rank = 2  # It lists the recipients that did not fail as well.
        else:
            rank = 3 if address in written_to or _RECIPIENT_CUE.search(line) else 1
        if rank > best_rank:
            best, best_rank = address, rank
    # With several recipients and none named, a guess could suppress the wrong one.
    alone = written_to[0] if len(set(written_to)) == 1 else None
    return (best if best_rank > 1 else alone or best) or first_address(mail.subject or "")


def passage_about(recipient: str | None, words: str, others: list[str]) -> str:
    """The explanation from the recipient's line up to the next recipient."""
    lowered = words.lower() if len(words.lower()) == len(words) else words
    at = lowered.find(recipient) if recipient else -1
    if at < 0:
        return ""
    passage = words[lowered.rfind("\n", 0, at) + 1 :][:1500]
    for line in re.finditer(r"\n[^\w\n]{0,8}", passage):
        following = _ADDRESS.match(passage, line.end())
        other = following[0].lower() if following else recipient
        if other != recipient and (
            other in others or "\n\n" in passage[line.start() - 1 : line.end()]
        ):
            return passage[: line.start()]
    return passage
