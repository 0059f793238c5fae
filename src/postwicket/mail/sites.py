"""Tells which hosts belong together, by the Public Suffix List."""

from functools import cache

from publicsuffixlist import PublicSuffixList


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def site(host: str) -> str:
    """The part of a host that somebody registered: "example.co.uk" for "a.example.co.uk"."""
    return str(_suffixes().privatesuffix(host) or host)
