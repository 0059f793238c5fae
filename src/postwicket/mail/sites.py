"""Tells which hosts belong together, by the Public Suffix List."""

from functools import cache

from publicsuffixlist import PublicSuffixList


@cache
def _suffixes(punycode: bool) -> PublicSuffixList:
    return PublicSuffixList(accept_encoded_idn=punycode)  # Encoding the list is most of its cost.


def site(host: str) -> str:
    """The part of a host that somebody registered: "example.co.uk" for "a.example.co.uk"."""
    return str(_suffixes("xn--" in host.lower()).privatesuffix(host) or host)
