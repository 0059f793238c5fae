"""Decides which texts of a mail to search, and describes what was found."""

import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import urlsplit

from postwicket.mail.codes.body import MAX_SOURCE, URL, Body, Found, Topic
from postwicket.mail.codes.code import find_code
from postwicket.mail.codes.expiry import find_expiry
from postwicket.mail.codes.link import MAX_LINKS, find_link
from postwicket.mail.codes.words import lexicon, plain
from postwicket.mail.records import HtmlText, Parsed, Verification

MAX_CONFIDENCE = 0.7  # Rules can be fooled, and clients read more than this as a model's word.
LONG_TEXT = 3000
OPENING = 1000

_CUES = frozenset(
    {"code", "otp", "once", "verify", "confirm", "sign_in", "sign_up", "reset", "invite"}
)
_REPLY = re.compile(r"\s*(?:re|aw|sv|antw|odp|res|ynt|回复|回覆|答复|ответ)(?:\[\d+\])? ?:", re.I)
_FORWARD = re.compile(r"\s*(?:fwd?|wg|tr|rv|enc|vs|vb|pd|i|doorst|转发|轉寄|転送|전달) ?:", re.I)
_ROBOT = re.compile(
    r"reply|notif|account|verif|secur|auth|login|support|service|system|mail|info|team|hello|admin"
    r"|master|contact|kontakt|help|alert|confirm|regist|member|respond|repond|robot|otp|^id$"
)


def find_verification(
    mail: Parsed, page: HtmlText | None, new_text: str | None
) -> Verification | None:
    """The code and link that this mail asks its reader to use, or None."""
    if _is_discussion(mail):
        return None
    title = plain((mail.subject or "")[:300])
    forwarded = _FORWARD.match(title) is not None
    reply = not forwarded and bool(mail.in_reply_to or _REPLY.match(title))
    code = link = expiry = subject = None
    kinds: set[str] = set()
    for body in _bodies(mail, page, new_text, title, reply):
        subject = subject or Body(title)
        topic = Topic.of(subject, body, automatic=_is_automatic(mail), conversation=reply)
        code = code or find_code(body, topic)
        link = link or find_link(body, topic, has_code=code is not None)
        # A reply's subject repeats that of an older mail, and so would its code.
        if not reply and (not code or code.value not in title):
            in_subject = find_code(subject, topic, is_subject=True)
            if in_subject and (
                not code
                or in_subject.margin > code.margin + 2
                or code.value.endswith(in_subject.value)
            ):
                code = in_subject
        if code or link:
            expiry = expiry or find_expiry(body)
            kinds |= body.kinds
        if code and (link or not (mail.text and "://" in mail.text)):
            break
    found = [each for each in (code, link) if each]
    if not found or not subject:
        return None
    host = _host(link)
    return Verification(
        code=code.value if code else None,
        link=link.value if link else None,
        confidence=round(min(MAX_CONFIDENCE, 0.45 + 0.08 * max(f.margin for f in found)), 2),
        purpose=_purpose(subject.kinds, *(each.kinds for each in found), kinds),
        sentence=found[0].sentence or None,
        expires_in_seconds=expiry,
        link_host=host,
        link_matches_sender=_same_site(host, mail.sender.address) if host and mail.sender else None,
    )


def _is_discussion(mail: Parsed) -> bool:
    """A list that takes posts (RFC 2369 §3.4), unless the list's own robot is writing."""
    if "x-list-administrivia" in mail.headers:
        return False
    if post := mail.header("list-post"):
        return not post.upper().startswith("NO")
    return "list-id" in mail.headers and (
        mail.in_reply_to is not None or mail.header("precedence").lower() == "list"
    )


def _is_automatic(mail: Parsed) -> bool:
    """Sent by a program, going by RFC 3834 §5, a role address, or a brand for a name."""
    if mail.header("auto-submitted").startswith("auto-gen") or not mail.sender:
        return True
    mailbox, _, domain = mail.sender.address.partition("@")
    brand = (mail.sender.name or "").lower().partition(" ")[0]
    return bool(_ROBOT.search(mailbox)) or (len(brand) > 2 and brand in domain)


def _bodies(
    mail: Parsed, page: HtmlText | None, new_text: str | None, title: str, reply: bool
) -> Iterator[Body]:
    """The texts worth a close look, HTML first because it is what a person is shown."""
    if reply:
        if new_text and _is_promising(title, new_text):
            yield Body(
                new_text,
                [
                    link
                    for link in (page.links if page else ())[:MAX_LINKS]
                    if link.url in new_text[:MAX_SOURCE]
                ],
            )
        return
    text = mail.text or ""
    if not _is_promising(title, text):
        return  # A long text part is no placeholder, so the HTML says the same.
    if page and (len(text) > LONG_TEXT or _is_promising(title, page.text)):
        yield Body(page.text, page.links)
    if text or not page:
        yield Body(text)


def _is_promising(title: str, text: str) -> bool:
    """A long mail that holds a code or link says so in its subject or near its top."""
    if len(text) <= LONG_TEXT:
        return True
    opening = URL.sub("", text[:LONG_TEXT]).replace("  ", "")[:OPENING]
    if len(opening) < OPENING:
        return True
    return not _CUES.isdisjoint(lexicon("words").kinds(f"{title} {plain(opening)}"))


def _purpose(*evidence: set[str]) -> Literal["sign_up", "sign_in", "reset"] | None:
    """The purpose that the most telling words give: the subject's, the sentence's, the mail's."""
    for kinds in evidence:
        if "reset" in kinds:
            return "reset"
        if kinds & {"sign_up", "invite"}:
            return "sign_up"
        if "sign_in" in kinds:
            return "sign_in"
    confirms_address = any(
        "account" in kinds and kinds & {"verify", "confirm"} for kinds in evidence[:-1]
    )
    return "sign_up" if confirms_address else None


def _host(link: Found | None) -> str | None:
    try:
        # Browsers read a backslash as a slash, so "a.example\@b.example" goes to a.example.
        return urlsplit(link.value.replace("\\", "/")).hostname if link else None
    except ValueError:
        return None


def _same_site(host: str, sender: str) -> bool:
    domain = sender.rpartition("@")[2]
    return f".{host}".endswith(f".{domain}") or domain.endswith(f".{host.removeprefix('www.')}")
