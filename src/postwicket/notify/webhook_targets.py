"""Where a webhook may lead. A URL is checked when it is given, and its address at each connect."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from postwicket.errors import Error
from postwicket.hosts import is_loopback
from postwicket.settings import Settings

_UNICAST = IPv6Network("2000::/3")  # RFC 4291 §2.4: all that is given out.
_NAT64 = IPv6Network("64:ff9b::/96")  # RFC 6052 §2.1
_LOCAL_NAMES = ("localhost", "local", "internal", "arpa")
HOW_TO_ALLOW = "To allow a host of your own, list it in POSTWICKET_WEBHOOK_HOSTS."


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    # These forms are only ways to reach an IPv4 address, so that one is what counts.
    translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
    if inner := address.ipv4_mapped or address.sixtofour or translated:
        return is_public(inner)
    return address in _UNICAST and address.is_global and not address.teredo


def may_connect(settings: Settings, address: str) -> bool:
    """For a host that the owner has not listed."""
    return is_public(ip_address(address)) or (settings.dev and is_loopback(address))


def _refusal(reason: str) -> Error:
    return Error(422, "invalid_webhook_url", reason)


def check_url(settings: Settings, text: str) -> bool:
    """Refuse what can be refused without DNS. Returns whether the owner has listed the host."""
    from yarl import URL  # The parser that will make the request, so that the two cannot differ.

    try:
        url = URL(text)
        host, port = (url.raw_host or "").rstrip("."), url.port
    except ValueError:
        raise _refusal("That is not a URL. Give one such as https://example.org/hook.") from None
    if url.scheme not in ("http", "https") or not (host and port):
        raise _refusal("A webhook's URL starts with https:// and names a host.")
    if url.raw_user is not None or url.raw_password is not None:
        raise _refusal("A webhook's URL cannot hold credentials. Give them in headers.")
    spellings = {host, url.host_subcomponent, f"{url.host_subcomponent}:{port}"}
    if not spellings.isdisjoint(settings.webhook_hosts):
        return True
    if settings.dev and is_loopback(host):
        return False
    if not _looks_public(host):
        raise _refusal(f"{host[:100]} is not a public host. {HOW_TO_ALLOW}")
    if url.scheme != "https" or (port != 443 and port < 1024):
        raise _refusal(f"A webhook needs https, on port 443 or from 1024 up. {HOW_TO_ALLOW}")
    return False


def _looks_public(host: str) -> bool:
    try:
        return is_public(ip_address(host))
    except ValueError:
        name, _, top = host.rpartition(".")
        # Resolvers read a name that ends in a number, such as 127.1, as an address.
        return bool(name) and top[:1].isalpha() and top not in _LOCAL_NAMES
