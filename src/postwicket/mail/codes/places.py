"""Finds the links that carry a token, each with the words that speak of it."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from postwicket.mail.codes.body import LINK, MAX_SOURCE, Body
from postwicket.mail.codes.words import lexicon, plain

MAX_LINKS = 80
ACTIONS = frozenset({"verify", "confirm", "sign_in", "sign_up", "reset", "invite", "password"})

_HINTS = ACTIONS | {"click", "expiry"}
_AFTER_HOST = re.compile(r"https?://[^/?#]*(.*)")
# Campaign tags, the recipient and where to go afterwards say nothing of what a link does.
_NOISE = re.compile(
    r"[?&](?:utm_\w+|mc_\w+|e?mail|redirect\w*|return\w*|next|continue\w*|callbackUrl|ref"
    r"|source|campaign|lang|locale)=[^&#]*"
)
_NAMED_TOKEN = re.compile(
    r"(?:token|code|key|otp|hash|ticket|nonce|secret|[?&][tkc])=[^&]{4}", re.I
)
_PIECE = re.compile(r"[A-Za-z\d]{6,}")
_NO_SECRET = re.compile(r"[A-Z]?[a-z]{2,19}(?:[A-Z][a-z]{1,14}){0,3}\d{0,4}|\d{1,8}|[A-Z]{1,7}")
_TRACKER = re.compile(
    r"//(?:clicks?|links?|track\w*|trk|url\d*|email|e|r|t|go|ct|u\d+)\.|/(?:click|track|CL0|L0)\b"
)


class Place(NamedTuple):
    """A link, and the kinds of words in and around it."""

    url: str
    path: set[str]
    label: set[str]
    before: set[str]
    after: set[str]
    bare: bool = False  # Written out, with no label.
    first: bool = False  # Of the links in the text that carry a token and are no aside.
    in_menu: bool = False
    start: int = 0
    end: int = 0

    @property
    def names_its_token(self) -> bool:
        return _NAMED_TOKEN.search(self.url) is not None

    @property
    def is_tracked(self) -> bool:
        return _TRACKER.search(self.url) is not None


def places(body: Body, *, wants_first: bool) -> Iterator[Place]:
    """The token links with any word in their favour, and if asked the first one regardless."""
    labels: dict[str, list[str]] = {}
    for url, text in body.links[:MAX_LINKS]:
        labels.setdefault(url, []).append(text)
    any_path = not ACTIONS.isdisjoint(lexicon("urls").kinds(" ".join(labels)[:MAX_SOURCE]))
    position, first = -1, wants_first
    for url in body.urls[:MAX_LINKS]:
        previous, position = position, body.text.find(LINK, position + 1)
        if position < 0:
            break
        bare = not (url in labels and body.text.endswith(" (", 0, position))
        if not (bare or first or any_path or _HINTS & body.kinds_in(previous, position + 100)):
            continue
        if (path := _path_kinds(url)) is None:
            continue
        label_start = position if bare else _label_start(body, position, labels[url])
        start, end = _context(body, label_start, position)
        label = body.kinds_in(label_start, position)
        before, after = body.kinds_in(start, label_start), body.kinds_in(position, end)
        in_menu = body.text.count(LINK, *body.line(position, position)) > 2
        yield Place(url, path, label, before, after, bare, first, in_menu, start, end)
        first = first and bool((label | path) & {"aside", "deny"})
    # A button that is an image has no place in the text, and its label is the image's alt text.
    for url, alts in labels.items():
        if url not in body.urls and (path := _path_kinds(url)) is not None:
            yield Place(url, path, lexicon("words").kinds(plain(alts[0][:200])), set(), set())


def _label_start(body: Body, position: int, labels: list[str]) -> int:
    """Where the label starts in "label (url)". One URL may be there twice, with two labels."""
    end = position - len(" (")
    label = next((each for each in labels if each and body.text.endswith(each, 0, end)), labels[0])
    return max(0, end - len(label))


def _context(body: Body, label_start: int, position: int) -> tuple[int, int]:
    """The words that introduce a link, short of those that belong to its neighbours."""
    start, end = body.sentence(label_start, position + 1)
    if body.is_blank(start, label_start):
        previous = body.sentence_before(start)[0]
        if LINK not in body.text[previous:start]:
            start = previous
    start = max(start, body.text.rfind(LINK, start, label_start) + 1)
    return start, position + 1 if LINK in body.text[position + 1 : end] else end


def _path_kinds(url: str) -> set[str] | None:
    """The kinds of words after the host, or None if all of it is words, dates and small ids."""
    if not (parts := _AFTER_HOST.match(url, 0, 4000)):
        return None
    target = unquote(_NOISE.sub("", parts[1]))  # A tracker often holds the real URL in its own.
    # Tokens are taken out, or their random letters would now and then spell a word.
    words = _PIECE.sub(lambda piece: piece[0] if _NO_SECRET.fullmatch(piece[0]) else "", target)
    if words == target and not _NAMED_TOKEN.search(target):
        return None
    return lexicon("urls").kinds(words) | (lexicon("words").kinds(words) & ACTIONS)
