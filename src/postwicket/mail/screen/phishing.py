"""Links and names that claim to be what they are not."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from urllib.parse import unquote

from postwicket.mail import wordlists
from postwicket.mail.records import Address, Finding, HtmlText, Link, Parsed
from postwicket.mail.screen.folding import bare, plain, spelling
from postwicket.mail.sites import site

_DECEIVES = 0.8
_SUSPECT = 0.4
# Browsers end the authority at a backslash too (WHATWG URL, "authority state").
_AUTHORITY = re.compile(r"://([^/\\?#\s<>\"]{1,300})")
_DOMAIN = r"((?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24})"
# A bare name counts only with a common ending, or "setup.py" and "Node.js" would be addresses.
_SHOWN_SITE = re.compile(
    rf"(?i)(?:https?://|(?=www\.)|(?=[^/]*\.(?:com|org|gov|edu|example)\b)){_DOMAIN}(?:[/:?#]\S*)?"
)
_SHOWN_ADDRESS = re.compile(rf"\w@{_DOMAIN}")
_RELAYED = re.compile(r"(?i)\b(?:via|on behalf of|through|from)\b")
_OPAQUE = re.compile(r"[/=][\w.%~+-]*\d[\w.%~+-]{7}")
_NUMERIC_HOST = re.compile(r"(?!127\.|10\.|192\.168\.)(?:[\d.]+|0x[\da-fx.]+)")
_DISGUISED_PROGRAM = re.compile(
    r"(?i)\.(?:pdf|docx?|xlsx?|jpe?g|png|txt)[\s_]*\.(?:exe|scr|js|vbs|bat|cmd|lnk|hta|msi)$"
)
_GREEK_OR_CYRILLIC = re.compile("[\u0370-\u052f]")
_MOST_LINKS = 400  # Distinct hosts, and links that show an address, looked at in one mail.


@dataclass(frozen=True)
class _Known:
    trackers: frozenset[str]
    counters: frozenset[str]
    departments: frozenset[str]
    brands: dict[str, frozenset[str]]  # With the names of their domains.


@cache
def _known() -> _Known:
    lists = wordlists.table("screen_senders")
    brands = {name: frozenset([name, *own.split()]) for name, own in lists.pop("brands").items()}
    return _Known(brands=brands, **{key: frozenset(text.split()) for key, text in lists.items()})


def _owner(host: str) -> str:
    """A site without its ending, since one firm may use both example.com and example.co.uk."""
    return site(host).partition(".")[0]


def _host(authority: str) -> str:
    host = authority.rpartition("@")[2].partition(":")[0].rstrip(".,;)").lower()
    if "xn--" in host:
        with suppress(UnicodeError):
            return host.encode().decode("idna")
    return host


def _shape(name: str) -> str:
    """What a name looks like at a glance."""
    return spelling(name).replace("rn", "m").replace("vv", "w").replace("l", "i")


@cache
def _brands_by_shape() -> dict[str, str]:
    return {_shape(brand): brand for brand in _known().brands}


@lru_cache(maxsize=4096)
def _imitation(authority: str) -> tuple[str, float] | None:
    """How a link's or a sender's host misleads by itself, if it does."""
    host = _host(authority)
    if "@" in authority and _SHOWN_SITE.fullmatch(authority.partition("@")[0]):
        return "link_hides_host", _DECEIVES
    if _NUMERIC_HOST.fullmatch(host):
        return "numeric_host", _SUSPECT
    labels = host.split(".")
    for label, following in pairwise(labels):
        passes_for_latin = _GREEK_OR_CYRILLIC.search(label) and bare(label).isascii()
        if passes_for_latin and (re.search("[a-z]", label) or following.isascii()):
            return "lookalike_domain", _DECEIVES
        words = label.split("-")
        brand = next(filter(None, map(_brands_by_shape().get, map(_shape, words))), None)
        if not brand or _owner(host) in _known().brands[brand]:
            continue
        if brand not in words:
            return "lookalike_domain", _DECEIVES
        if (following == "com" and label != _owner(host)) or _known().departments & set(words):
            return "borrowed_brand", _DECEIVES
    return None


def _is_tracked(url: str, host: str, shown: str, mail: Parsed) -> bool:
    known = _known()
    if any(host == tracker or host.endswith(f".{tracker}") for tracker in known.trackers):
        return True
    rest = url.partition("://")[2].partition("/")[2]
    if re.search(rf"(?i)//(?:www\.)?{re.escape(shown)}", unquote(rest)):
        return True  # A redirect that names its target.
    sender = _owner(mail.sender.address.rpartition("@")[2]) if mail.sender else ""
    if _owner(shown) in known.brands and _owner(shown) != sender:
        return "list-unsubscribe" in mail.headers and _owner(host) == sender
    starts = re.findall("^[a-z]+", f"{host}\n{rest}".lower(), re.MULTILINE)
    counter = any(start in known.counters or start.startswith("click") for start in starts)
    return counter or ("list-unsubscribe" in mail.headers and bool(_OPAQUE.search(f"/{rest}")))


def _misleads(link: Link, mail: Parsed) -> bool:
    """Whether the link shows one site and leads to another."""
    label = _SHOWN_SITE.fullmatch(plain(link.label).strip(" <>[]()."))
    authority = _AUTHORITY.search(link.url)
    if not label or not authority:
        return False
    shown, host = _host(label[1]).removeprefix("www."), _host(authority[1])
    if host.removeprefix("www.") == shown or _owner(host) == _owner(shown):
        return False
    same_brand = _owner(host) in _known().brands.get(_owner(shown), ())
    return not same_brand and not _is_tracked(link.url, host, shown, mail)


def _false_name(sender: Address, mail: Parsed) -> bool:
    """Whether the display name shows another address, or a brand that the domain is not."""
    name, domain = plain(sender.name or ""), sender.address.rpartition("@")[2]
    if "@" in name and (shown := _SHOWN_ADDRESS.search(name)):
        # Lists and sharing services put the author's address in the name, and say so.
        relayed = "list-id" in mail.headers or _RELAYED.search(name)
        return not relayed and _owner(shown[1].lower()) != _owner(domain)
    brand = _brand_named(name)
    return brand is not None and _known().brands[brand].isdisjoint(_owner(domain).split("-"))


@lru_cache(maxsize=1024)
def _brand_named(name: str) -> str | None:
    departments = _known().departments
    words = [word for word in re.findall(r"\w+", name) if word.lower() not in departments]
    return _brands_by_shape().get(_shape("".join(words)))


def _deceptions(mail: Parsed, page: HtmlText | None) -> Iterator[tuple[str, float, str]]:
    links = page.links if page else []
    written = "\n".join([*[link.url for link in links], mail.text or ""])
    authorities = dict.fromkeys(_AUTHORITY.findall(written))
    if sender := mail.sender:
        authorities[sender.address.rpartition("@")[2]] = None
        if sender.name and _false_name(sender, mail):
            yield "false_sender_name", _DECEIVES, f"{sender.name} <{sender.address}>"
    for authority in list(authorities)[-_MOST_LINKS:]:
        if imitation := _imitation(authority):
            yield *imitation, authority
    for link in list(dict.fromkeys(link for link in links if "." in link.label))[:_MOST_LINKS]:
        if _misleads(link, mail):
            yield "link_shows_other_site", _DECEIVES, f"{link.label[:80]} leads to {link.url}"
    for part in mail.parts:
        if part.filename and _DISGUISED_PROGRAM.search(part.filename):
            yield "disguised_program", _DECEIVES, part.filename


def deceptions(mail: Parsed, page: HtmlText | None) -> list[Finding]:
    """One finding for each kind of deception."""
    found = {code: (weight, detail) for code, weight, detail in _deceptions(mail, page)}
    return [Finding(code, weight, "visible", said[:200]) for code, (weight, said) in found.items()]
