"""The DNS records that a domain needs: what to publish, and whether it has been."""

import asyncio
import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from postwicket.settings import DOMAIN_PATTERN, Settings
from postwicket.store.domains import Check, Domain


@dataclass(frozen=True, slots=True)
class Record:
    key: str
    type: Literal["TXT", "MX"]
    name: str
    value: str
    required: bool


def mail_host(settings: Settings, domain: Domain) -> str:
    """This server's name, which needs an A record of its own."""
    public = urlsplit(settings.public_url or "").hostname or ""
    named = re.match(DOMAIN_PATTERN, public) and not public[-1].isdigit()
    return public if named else settings.domain or domain.name


def wanted(settings: Settings, domain: Domain) -> list[Record]:
    name = domain.name
    records = [
        Record(
            "verification", "TXT", f"_postwicket.{name}", f"postwicket-verify={domain.token}", True
        )
    ]
    if domain.receiving:
        records.append(Record("mx", "MX", name, f"10 {mail_host(settings, domain)}", True))
    records.append(Record("spf", "TXT", name, "v=spf1 mx ~all", False))
    keys = {
        "dkim": domain.dkim,
        "dkim_next": domain.dkim_next,
        "dkim_previous": domain.dkim_previous,
    }
    records += [
        Record(role, "TXT", f"{key['selector']}._domainkey.{name}", key["public"], role == "dkim")
        for role, key in keys.items()
        if key
    ]
    return [*records, Record("dmarc", "TXT", f"_dmarc.{name}", "v=DMARC1; p=quarantine", False)]


def _bare(text: str) -> str:
    """DNS consoles add and drop spaces and quotes."""
    return re.sub(r'[\s"]', "", text)


def _judge(record: Record, found: list[str]) -> Check:
    if record.key in ("spf", "dmarc"):
        # The policy is the owner's to choose, but two void each other (RFC 7208 §4.5).
        found = [text for text in found if _bare(text).lower().startswith(f"v={record.key}1")]
        good = len(found) == 1
    elif record.type == "MX":
        good = record.value.split()[1] in found
    else:
        good = any(record.value.rpartition("; ")[2] in _bare(text).split(";") for text in found)
    return {"status": "ok" if good else "mismatch" if found else "missing", "found": found[:10]}


async def look_up(settings: Settings, domain: Domain) -> dict[str, Check]:
    """By record name and type, so that a result stays with its key through a rotation."""
    from postwicket.mailauth.resolver import Resolver

    resolver, records = Resolver(settings.dns), wanted(settings, domain)
    answers = await asyncio.gather(*(resolver.lookup(r.name, r.type) for r in records))
    return {_place(r): _judge(r, found) for r, found in zip(records, answers, strict=True)}


def _place(record: Record) -> str:
    return f"{record.type} {record.name}"


def last_check(domain: Domain, record: Record) -> Check:
    return domain.checks.get(_place(record), {"status": "missing", "found": []})


def zone_file(records: list[Record]) -> str:
    """RFC 1035 §5.1, where a string holds up to 255 characters."""
    lines = []
    for r in records:
        pieces = " ".join(f'"{r.value[at : at + 255]}"' for at in range(0, len(r.value), 255))
        lines.append(f"{r.name}. 3600 IN {r.type} {pieces if r.type == 'TXT' else r.value + '.'}\n")
    return "".join(lines)
