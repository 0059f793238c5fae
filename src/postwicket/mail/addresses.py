"""Addresses as people type them, as we show them, and as rules compare them."""

import re
import unicodedata
from collections.abc import Sequence

import idna

from postwicket.errors import Error, invalid
from postwicket.mail import fields
from postwicket.mail.address_lists import split_addresses
from postwicket.mail.charsets import SURROGATE
from postwicket.mail.records import Address

MAX_TYPED = 64 * 1024  # Characters in one list of addresses.

_ATOM = r"[\w!#$%&'*+/=?^`{|}~\x80-\U0010ffff-]++"
_LOCAL_PART = re.compile(rf'{_ATOM}(?:\.{_ATOM})*|"[ !#-;=?A-\[\]-~]+"')
_LABEL = r"(?!-)[a-z0-9_-]{1,63}+(?<!-)"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.)+{_LABEL}|localhost")
_PLAIN_NAME = re.compile(r"[\w'-]+(?: [\w'-]+)*")


def parse_addresses(value: str | Sequence[str]) -> list[Address]:
    """Read one address, a list in one string, or several such strings, dropping repeats.

    Anything that might mean another recipient than the writer thinks is refused. A domain in
    another script comes back in its ASCII form, which every server takes.
    """
    found: dict[str, Address] = {}
    for text in [value] if isinstance(value, str) else value:
        if len(text) > MAX_TYPED:
            raise _refusal(text, f"is longer than {MAX_TYPED:,} characters")
        if fields.CONTROLS.search(text := text.strip()) or SURROGATE.search(text):
            raise _refusal(text, "holds a line break or a control character")
        for name, addresses, ambiguous in split_addresses(text):
            if ambiguous:
                raise _refusal(text, "is unclear. Write Name <address>, with commas between people")
            if addresses:
                address = checked_address(addresses[0])
                found.setdefault(address, Address(address, fields.decode_words(name) or None))
            elif name:
                raise _refusal(name, 'is not an email address (quote a name with a comma: "A, B")')
    return list(found.values())


def checked_address(text: str) -> str:
    """One bare address in lower case with an ASCII domain, or a refusal (RFC 5321 §4.1.2)."""
    local, _, domain = unicodedata.normalize("NFC", text).lower().rpartition("@")
    domain = _ascii_domain(domain)
    if not (local.isprintable() and _LOCAL_PART.fullmatch(local) and _DOMAIN.fullmatch(domain)):
        raise _refusal(text, "is not an email address")
    if "=?" in local:
        raise _refusal(text, "holds an encoded word, which servers read as different addresses")
    if len(address := f"{local}@{domain}") > 254:
        raise _refusal(text, "is longer than 254 characters")
    return address


def _refusal(text: str, why: str) -> Error:
    return invalid(f"{text[:200]!r} {why}.")


def _ascii_domain(domain: str) -> str:
    domain = domain.removesuffix(".")
    if domain.isascii():
        return domain
    try:
        return idna.encode(domain[:255], uts46=True).decode()
    except UnicodeError:
        return domain


def quoted_name(name: str) -> str:
    """A display name as an RFC 5322 phrase, in quotes where it needs them."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    escaped = fields.CONTROLS.sub(" ", name).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def show(address: Address) -> str:
    """`Dana <dana@example.com>`, in real characters, such that no name can pass for the address."""
    if not address.name:
        return address.address
    # Newer versions of email.utils.parseaddr give up on a backslash before the closing quote.
    name = address.name.rstrip("\\")
    return f"{quoted_name(name)} <{address.address}>" if name else address.address


def _comparable(address: str) -> tuple[str, str]:
    local, _, domain = unicodedata.normalize("NFC", address).strip().lower().rpartition("@")
    return local.strip('"'), _ascii_domain(domain)


def base_address(address: str) -> str:
    """The mailbox behind an address: lower-case, without a +tag (RFC 5233)."""
    local, domain = _comparable(address)
    return f"{local.partition('+')[0] or local}@{domain}" if local else domain


def matches(pattern: str, address: str) -> bool:
    """Whether the pattern is this very address, or its domain or a parent of it."""
    wanted_local, wanted_domain = _comparable(pattern)
    local, domain = _comparable(address)
    if wanted_local:
        return (local, domain) == (wanted_local, wanted_domain)
    return bool(wanted_domain) and f".{domain}".endswith(f".{wanted_domain}")
