"""The strings that give each secret away, indexed so that a send need not look at them all."""

import re
from collections import defaultdict
from urllib.parse import unquote

from postwicket.mail.leaks.views import normalised

UNMISTAKABLE = 14  # A key this long does not occur by chance.

_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_HEAD = 4  # Keys are indexed by this many first characters; shorter ones are not looked for.
_LONGEST_KEY = 48
_SHORT_TEXT, _LONG_TEXT = 4_000, 500_000
_MOST_UNINDEXED = 100


def squeezed(text: str) -> str:
    return text.encode(errors="ignore").translate(None, _NOT_ALPHANUMERIC).lower().decode()


def _is_token(piece: str) -> bool:
    """Whether part of a link is random, unlike "confirm-email", "resetPassword" or an address."""
    if "@" in piece or len(squeezed(piece)) < 6:
        return False
    changes = len(re.findall(r"[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]", piece))
    return changes >= 3 or bool(re.search(r"[0-9]{6}|[A-Za-z0-9]{20}", piece))


def _keys(secret: str) -> tuple[str, ...]:
    """The squeezed strings that give a secret away: a code, or a link and its tokens."""
    _, is_link, link = normalised(secret).partition("://")
    if not is_link:
        return (squeezed(normalised(secret)),)
    link = unquote(unquote(link))  # A tracked link carries the real one, quoted again.
    values = re.split(
        r"[/?&#;.]+(?:[\w-]+=(?=[^=&]))?", re.sub(r"^[^/?#]*|\butm_\w+=[^&]*", "", link)
    )
    tokens = [squeezed(value) for value in values if _is_token(value)]
    # Beside a long token, short ones are ids of a user or a campaign.
    tokens = [token for token in tokens if len(token) >= UNMISTAKABLE] or tokens
    return tuple(token[-_LONGEST_KEY:] for token in tokens or [squeezed(link)])


class _Index:
    """The keys of a set of secrets, by their first characters."""

    def __init__(self, secrets: frozenset[str]) -> None:
        self.secrets = secrets
        self.by_head: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for secret in secrets:
            for key in _keys(secret):
                if len(key) >= _HEAD:
                    self.by_head[key[:_HEAD]].append((key, secret))


# One send's secrets are mostly the last one's, so their index is kept. It is only ever replaced
# whole, which makes it safe between threads, and it never decides which secrets count.
_kept = _Index(frozenset())


def _indexes(secrets: frozenset[str]) -> list[_Index]:
    global _kept
    kept = _kept
    fresh = frozenset() if secrets is kept.secrets else secrets - kept.secrets
    if len(fresh) > _MOST_UNINDEXED or (fresh and not kept.secrets):
        _kept = kept = _Index(secrets)
        return [kept]
    return [kept, _Index(fresh)]


def candidates(texts: list[str], secrets: frozenset[str]) -> dict[str, list[str]]:
    """The keys that the texts may hold, each with its secrets."""
    text = squeezed("".join(texts))
    sliced = range(len(text) if len(text) < _LONG_TEXT else 0)
    heads = [text[at : at + _HEAD] for at in sliced]
    found = defaultdict(list)
    for index in _indexes(secrets):
        for head in index.by_head.keys() & heads if heads else index.by_head:
            for key, secret in index.by_head[head]:
                if secret in secrets and (len(text) > _SHORT_TEXT or key in text):
                    found[key].append(secret)
    return found
