"""Find a domain's DMARC policy (RFC 7489 §6.6.3), and weigh all the results into a verdict."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from postwicket.mailauth.dkim import Dkim
from postwicket.mailauth.domains import aligned, domain_of, organization, within
from postwicket.mailauth.records import Authentication, Verdict
from postwicket.mailauth.resolver import Answers
from postwicket.mailauth.spf import Spf

_VERSION = re.compile(r"[vV][ \t]*=[ \t]*DMARC1[ \t]*(?:;|$)")
_REQUESTS = {"none", "quarantine", "reject"}
_BEST_FIRST = ("pass", "temperror", "fail", "policy", "neutral", "permerror")


class Policy(NamedTuple):
    """A domain's record, less p= and pct=: mail that fails is marked, whatever they ask."""

    found: bool | None  # None: DNS gave no answer.
    strict_spf: bool = False
    strict_dkim: bool = False


def find_policy(answers: Answers, author: str) -> Policy:
    for domain in dict.fromkeys([author, organization(author)]):
        records = answers.get(f"_dmarc.{domain}")
        if records is None:
            return Policy(None)
        if policies := [record for record in records if _VERSION.match(record)]:
            return _read(policies[0]) if len(policies) == 1 else Policy(False)
    return Policy(False)


def _read(record: str) -> Policy:
    # §6.3: a malformed tag is ignored, where DKIM's rules would discard the record.
    pairs = (tag.partition("=") for tag in record.lower().split(";"))
    tags = {name.strip(): value.strip() for name, _, value in pairs}
    valid = tags.get("p") in _REQUESTS and tags.get("sp", "none") in _REQUESTS
    if not valid and ":" not in tags.get("rua", ""):
        return Policy(False)  # §6.6.3 (6)
    return Policy(True, tags.get("aspf") == "s", tags.get("adkim") == "s")


def vouched(author: str, spf: Spf, signatures: Sequence[Dkim], policy: Policy) -> bool:
    """Whether a passing identity is aligned with From (§4.2)."""
    return (spf.result == "pass" and aligned(spf.domain, author, strict=policy.strict_spf)) or any(
        result == "pass" and aligned(domain, author, strict=policy.strict_dkim)
        for result, domain in signatures
    )


def evaluate(author: str, spf: Spf, signatures: Sequence[Dkim], policy: Policy) -> str:
    """The DMARC result."""
    if not policy.found:
        return "temperror" if policy.found is None else "none"
    return "pass" if vouched(author, spf, signatures, policy) else "fail"


def conclude(
    author: str | None,
    spf: Spf,
    signatures: Sequence[Dkim],
    dmarc: str,
    own_domains: Collection[str],
) -> Authentication:
    verdict, reason = _verdict(author, spf, signatures, dmarc, own_domains)
    results = {result for result, _ in signatures}
    signers = (domain for result, domain in signatures if result == "pass" and domain)
    return Authentication(
        spf=spf.result,
        dkim=next((result for result in _BEST_FIRST if result in results), "none"),
        dmarc=dmarc,
        dkim_domains=tuple(dict.fromkeys(signers)),
        verdict=verdict,
        reason=reason,
    )


def _verdict(
    author: str | None,
    spf: Spf,
    signatures: Sequence[Dkim],
    dmarc: str,
    own_domains: Collection[str],
) -> tuple[Verdict, str | None]:
    if author is None:
        return "fail", "The message does not have exactly one From address."
    if dmarc == "fail":
        return "fail", "DMARC failed: neither SPF nor DKIM vouches for the From domain."
    if dmarc == "pass" or vouched(author, spf, signatures, Policy(False)):
        return "pass", None
    if any(within(author, own) for own in filter(None, map(domain_of, own_domains))):
        return "fail", "The message comes from outside and claims one of our domains without proof."
    if spf.result == "fail":
        return "fail", "SPF failed, and no DKIM signature vouches for the From domain."
    return "unverified", "Neither SPF nor DKIM vouches for the From domain."
