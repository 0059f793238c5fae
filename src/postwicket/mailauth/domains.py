"""Domains as the checks compare them, and the one that a mail says it is from."""

from contextlib import suppress
from functools import cache

from publicsuffixlist import PublicSuffixList

from postwicket.errors import Error
from postwicket.mail.address_lists import split_addresses
from postwicket.mail.addresses import checked_address
from postwicket.mail.parse import MAX_ADDRESS_FIELD
from postwicket.mail.structure import PastLimit, Splitter


def domain_of(text: str) -> str | None:
    """An address's domain, or a domain itself, as lower-case A-labels. None if it is neither."""
    try:
        return checked_address("a@" + text.rpartition("@")[2]).removeprefix("a@")
    except Error:
        return None


def within(domain: str, parent: str) -> bool:
    return f".{domain}".endswith(f".{parent}")


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def organization(domain: str) -> str:
    """RFC 7489 §3.2. A public suffix belongs with nothing but itself."""
    return str(_suffixes().privatesuffix(domain) or domain)


def aligned(domain: str | None, author: str, *, strict: bool = False) -> bool:
    """RFC 7489 §3.1."""
    if domain is None or domain == author:
        return domain is not None
    return not strict and organization(domain) == organization(author)


def undecoded_headers(raw: bytes) -> dict[str, list[str]]:
    """The headers as the reader splits them, so that the From checked is the From shown."""
    splitter = Splitter(raw)
    with suppress(PastLimit):
        splitter.message()
    return splitter.headers


def author_domain(headers: dict[str, list[str]]) -> str | None:
    """The domain in From, or None unless there is exactly one address (RFC 7489 §6.6.1)."""
    values = headers.get("from", [])
    # The reader cuts a longer field short, and might find another address in what is left.
    if len(values) != 1 or len(values[0]) > MAX_ADDRESS_FIELD["from"]:
        return None
    found = [address for item in split_addresses(values[0]) for address in item.addresses]
    return domain_of(found[0]) if len(found) == 1 and "@" in found[0] else None
