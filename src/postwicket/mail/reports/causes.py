"""Decide from a server's words and codes whether an address is dead.

A hard bounce suppresses the address, so a refusal of the message or of its sender (spam, size,
DMARC) counts as soft: it says nothing against the address.
"""

import re
from typing import Literal

import re2

from postwicket.mail import wordlists

Kind = Literal["hard_bounce", "soft_bounce"]

_WORDS = wordlists.load("reports")
_FULL, _UNKNOWN, _REFUSED = (re2.compile(_WORDS[k]) for k in ("full", "unknown", "refused"))
_TRANSIENT, _POLICY = (re2.compile(_WORDS[k]) for k in ("transient", "policy"))
_SENDER_FAULT = re2.compile(_WORDS["sender_fault"])
_STATUS = re.compile(r"(?<![\w.])([45]\.[0-7]\.\d{1,3})(?!\w|\.\d)")
_REPLY_CODE = re.compile(r"(?:^|[\s:;(\[<>'\"#])(4[25][0-4]|5[05][0-6]|5[237]1)(?=[\s:,)\]-]|$)")
_DEAD_ADDRESS = ("5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.4.4", "5.4.310")  # RFC 3463
_NOT_THE_ADDRESS = ("5.2.3", "5.3.", "5.4.6", "5.4.7", "5.4.14", "5.4.3", "5.6.", "5.7.")
# No evidence: a link, an address such as mailboxfull@, and IronPort's heading for any refusal.
_NOISE = re2.compile(r"https?://\S+|[\w.+=-]+@[\w.-]+|5\.1\.0 - unknown address error")


def status_in(text: str) -> str | None:
    """The most telling enhanced status code: relays wrap the real one in a vague "5.0.0"."""
    codes: list[str] = _STATUS.findall(text)
    return next((code for code in codes if not code.endswith(".0")), codes[0] if codes else None)


def has_code(text: str) -> bool:
    return bool(_STATUS.search(text) or _REPLY_CODE.search(text))


def cause(text: str) -> Kind | None:
    """What this explanation says of the address, or None if it does not tell."""
    words = _NOISE.sub("@", " ".join(text.lower().split()))
    status = status_in(words) or ""
    reply = _REPLY_CODE.search(words)
    if status.endswith(".2.2") or _FULL.search(words) or _SENDER_FAULT.search(words):
        return "soft_bounce"
    if (reply[1] if reply else status).startswith("4"):
        return "soft_bounce"
    if status in _DEAD_ADDRESS or _UNKNOWN.search(words):
        return "hard_bounce"
    if status.startswith(("4", *_NOT_THE_ADDRESS)):
        return "soft_bounce"
    if _TRANSIENT.search(words) or _POLICY.search(words):
        return "soft_bounce"
    return "hard_bounce" if _REFUSED.search(words) else None
