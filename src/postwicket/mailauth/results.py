"""Take the word of the server that received a mail for us: Authentication-Results (RFC 8601)."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from postwicket.mailauth.dkim import Dkim
from postwicket.mailauth.dmarc import conclude
from postwicket.mailauth.domains import author_domain, domain_of, undecoded_headers, within
from postwicket.mailauth.records import UNVERIFIED, Authentication
from postwicket.mailauth.spf import Spf

MAX_HEADERS = 20
MAX_CHARS = 16 * 1024
METHODS = ("spf", "dkim", "dmarc")
RESULTS = {"pass", "fail", "softfail", "neutral", "policy", "temperror", "permerror"}

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\\.|[^"\\();=\s]++|\s++|.')


@dataclass(frozen=True, slots=True)
class Reporter:
    """Whose header to believe. Only the topmost counts: all below it may be the sender's own.

    `server` is the id that the header must bear, or a parent domain of it; None takes any.
    `several` is for a provider that always writes more than one. Then the unbroken run of its
    headers at the top counts, and `by_method` names the id that alone speaks for a method.
    """

    server: str | None = None
    several: bool = False
    by_method: tuple[tuple[str, str], ...] = ()


_ICLOUD = (
    ("spf", "spf.icloud.com"),
    ("dkim", "dkim-verifier.icloud.com"),
    ("dmarc", "dmarc.icloud.com"),
)
_BY_IMAP_DOMAIN = {
    ("gmail.com", "googlemail.com"): Reporter("mx.google.com"),
    ("office365.com", "outlook.com"): Reporter(),  # Microsoft writes no id.
    ("mail.me.com",): Reporter("icloud.com", several=True, by_method=_ICLOUD),
    ("fastmail.com", "messagingengine.com"): Reporter("messagingengine.com", several=True),
}


def reporter_for(imap_host: str) -> Reporter | None:
    """The reporter of a known provider. Others may write no header, leaving a forged one on top."""
    for domains, reporter in _BY_IMAP_DOMAIN.items():
        if any(within(domain_of(imap_host) or "", domain) for domain in domains):
            return reporter
    return None


class _Result(NamedTuple):
    method: str
    result: str
    properties: dict[str, str]


class _Header(NamedTuple):
    server: str
    results: list[_Result]


def from_results_header(
    raw: bytes, reporter: Reporter | None, *, own_domains: Collection[str] = ()
) -> Authentication:
    """The verdict that follows from the reporter's results, by the rules of our own checks.

    It takes the raw message because `Parsed.headers` has encoded words decoded, and a sender
    can hide a whole result in one.
    """
    if reporter is None:
        return UNVERIFIED
    headers = undecoded_headers(raw)
    author = author_domain(headers)
    trusted = list(_trusted(headers.get("authentication-results", []), reporter))
    spfs, dkims, dmarcs = (_reported(method, trusted, reporter) for method in METHODS)
    if author and not (spfs or dkims or dmarcs):
        return UNVERIFIED
    # A result for the HELO name counts only where there is none for the envelope's sender.
    spfs.sort(key=lambda one: "smtp.mailfrom" not in one.properties)
    spf = Spf(spfs[0].result, _domain(spfs[0], "smtp.mailfrom")) if spfs else Spf("none", None)
    signatures = [Dkim(one.result, _domain(one, "header.d", "header.i")) for one in dkims]
    dmarcs.sort(key=lambda one: one.result == "pass")  # Of two, the pass is the suspect one.
    dmarc = dmarcs[0].result if dmarcs else "none"
    if dmarc == "pass" and dmarcs[0].properties.get("header.from"):
        # The provider may have read another From than we do.
        dmarc = "pass" if _domain(dmarcs[0], "header.from") == author else "permerror"
    return conclude(author, spf, signatures, dmarc, own_domains)


def _trusted(values: list[str], reporter: Reporter) -> Iterator[_Header]:
    for value in values[: MAX_HEADERS if reporter.several else 1]:
        header = _parse(value)
        if not header or (reporter.server and not within(header.server, reporter.server.lower())):
            return
        yield header


def _reported(method: str, trusted: list[_Header], reporter: Reporter) -> list[_Result]:
    # One header is chosen whether or not it has this method: a gap is not for a lower one to fill.
    if server := dict(reporter.by_method).get(method):
        candidates = [header for header in trusted if header.server == server]
    else:
        candidates = [h for h in trusted if any(one.method in METHODS for one in h.results)]
    return [one for header in candidates[:1] for one in header.results if one.method == method]


def _domain(result: _Result, *names: str) -> str | None:
    value = next(filter(None, map(result.properties.get, names)), "")
    return domain_of(value.strip('"'))


def _parse(value: str) -> _Header | None:
    """§2.2, loosely enough for Microsoft's form. None if a comment or a quote is left open."""
    if len(value) > MAX_CHARS:
        return None
    clauses: list[list[str]] = [[""]]  # The words of each, with `name = value` as one.
    depth = 0
    # Quotes are whole tokens inside comments too, where providers repeat the sender's address.
    for token in _TOKEN.findall(value.lower()):
        depth += (token == "(") - (token == ")")
        words = clauses[-1]
        if depth < 0 or token == '"':
            return None
        if depth or token == ")" or token.isspace():
            if words[-1] and not (words[-1].endswith("=") and words[-1].count("=") == 1):
                words.append("")
        elif token == ";":
            clauses.append([""])
        else:
            if token == "=" and not words[-1] and len(words) > 1:
                words.pop()
            words[-1] += token
    if depth:
        return None
    server = "" if "=" in clauses[0][0] else clauses[0][0].strip('"')
    return _Header(server, [_result(words) for words in clauses if "=" in words[0]])


def _result(words: list[str]) -> _Result:
    (method, _, result), *properties = (word.partition("=") for word in words)
    return _Result(
        method.partition("/")[0],
        result if result in RESULTS else "none",  # Such as Microsoft's "bestguesspass".
        {name: value for name, _, value in reversed(properties)},
    )
