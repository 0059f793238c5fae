"""What a whole mail is about and who sent it, as opposed to the words beside one candidate."""

import re
from dataclasses import dataclass

from postwicket.mail.automatic import is_automatic
from postwicket.mail.codes.body import Body
from postwicket.mail.records import Parsed

SHORT_MAIL = 1_500

_SIGNS_OF_ACCESS = frozenset({"otp", "once", "verify", "sign_in", "sign_up", "reset", "caution"})
_TRADES = frozenset({"trade", "handover"})
_SIGNS = "%$€£₽"
_PRICE_OR_PERCENT = re.compile(rf"[{_SIGNS}](?:(?<=\d.)|(?<=\d .)|\d)")
_REPLY = re.compile(r"\s*(?:re|aw|sv|antw|odp|res|ynt|回复|回覆|答复|ответ)(?:\[\d+\])? ?:", re.I)
_FORWARD = re.compile(r"\s*(?:fwd?|wg|tr|rv|enc|vs|vb|pd|i|doorst|转发|轉寄|転送|전달) ?:", re.I)
_ROLE = re.compile(
    r"reply|notif|account|verif|secur|auth|login|support|service|system|mail|info|team|hello|admin"
    r"|master|contact|kontakt|help|alert|confirm|regist|member|request|robot|otp|^id$"
)


@dataclass(slots=True)
class Topic:
    subject: set[str]  # Kinds of words in the subject.
    kinds: set[str]  # Kinds of words anywhere.
    access: int  # How many different signs say that it is about getting into an account.
    trade: int  # How much it speaks of bookings, offers, parcels and the like.
    automatic: bool
    conversation: bool  # A reply, or a mail that a person wrote.
    short: bool

    @property
    def brief(self) -> bool:
        """A program's mail with one thing to say."""
        return self.automatic and self.short and not self.trade


def read_topic(mail: Parsed, subject: Body, body: Body) -> Topic:
    kinds = subject.kinds | body.kinds
    access = len(kinds & _SIGNS_OF_ACCESS)
    access += {"expiry", "minute"} <= kinds
    access += {"confirm", "account"} <= subject.kinds
    trades = {body.text[w.start : w.end].lower() for w in body.words if w.kind in _TRADES}
    trade = min(len(trades), 3) + 2 * bool(_TRADES & subject.kinds)
    text = f"{subject.text} {body.text}"
    trade += any(sign in text for sign in _SIGNS) and bool(_PRICE_OR_PERCENT.search(text))
    if "account" in subject.kinds and subject.kinds & {"verify", "confirm"}:
        trade = min(trade, 1)  # A shop's sign-up mail has offers in it too.
    automatic = _is_from_a_program(mail)
    personal = not automatic and _is_from_a_person(mail) and not _FORWARD.match(subject.text)
    conversation = personal or is_reply(mail)
    short = len(body.text) <= SHORT_MAIL
    return Topic(subject.kinds, kinds, access, trade, automatic, conversation, short)


def is_reply(mail: Parsed) -> bool:
    subject = (mail.subject or "")[:40]
    if _REPLY.match(subject):
        return True
    # Services thread a resent code onto the first, and clients thread a forward.
    return bool(mail.in_reply_to) and not _FORWARD.match(subject) and not _is_from_a_program(mail)


def is_discussion(mail: Parsed) -> bool:
    """From a list that takes posts (RFC 2369 §3.4), and not from the list's own robot."""
    if "x-list-administrivia" in mail.headers:
        return False
    if post := mail.header("list-post"):
        return not post.upper().startswith("NO")
    if mail.header("mailing-list").startswith("list "):
        return True
    return "list-id" in mail.headers and (
        mail.in_reply_to is not None or mail.header("precedence").lower() == "list"
    )


def _is_from_a_program(mail: Parsed) -> bool:
    """Most sign-up mail has no header that says so, but has a role or a brand for its sender."""
    if not mail.sender:
        return True
    mailbox, _, domain = mail.sender.address.partition("@")
    brand = (mail.sender.name or "").lower().partition(" ")[0]
    return bool(_ROLE.search(mailbox)) or (len(brand) > 2 and brand in domain) or is_automatic(mail)


def _is_from_a_person(mail: Parsed) -> bool:
    """The mailbox is made of the sender's name, as in "Dana Fox <dfox@example.com>"."""
    if not mail.sender:
        return False
    names = (mail.sender.name or "")[:80].lower().replace(",", " ").split()
    mailbox = mail.sender.address.partition("@")[0]
    return len(names) > 1 and any(name in mailbox for name in names)
