"""Picks the one-time link: it carries a token, and its label, sentence or path asks to be used."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from postwicket.mail.codes.body import LINK, MAX_SOURCE, Body, Found, Topic
from postwicket.mail.codes.words import lexicon, plain

PASS = 5.0
MAX_LINKS = 80

_ACTIONS = frozenset({"verify", "confirm", "sign_in", "sign_up", "reset", "invite", "password"})
_HINTS = _ACTIONS | {"click", "expiry"}
_AFTER_HOST = re.compile(r"https?://[^/?#]*(.*)", re.DOTALL)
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
    """A link, and the kinds of words in its label and on each side of it."""

    url: str
    label: set[str] | None  # None for a bare URL.
    before: set[str]
    after: set[str]
    start: int = 0
    end: int = 0
    quoted: bool = False


def find_link(body: Body, topic: Topic, *, has_code: bool) -> Found | None:
    """The best link that passes. An unquoted one beats any quoted one, and the first wins a tie."""
    best: tuple[bool, float] | None = None
    found = None
    for place in _places(body):
        parts = _AFTER_HOST.match(place.url, 0, 4000)
        # Decoded, since a tracker often holds the real URL inside its own.
        target = unquote(_NOISE.sub("", parts[1])) if parts else ""
        if not _has_token(target):
            continue
        path = _path_kinds(target)
        points = _weigh(place, path, topic, has_code=has_code)
        rank = (not place.quoted, points)
        if points >= PASS and (best is None or rank > best):
            best = rank
            kinds = (place.label or set()) | place.before | path
            found = Found(place.url, points - PASS, body.excerpt(place.start, place.end), kinds)
    return found


def _places(body: Body) -> Iterator[Place]:
    """The links that have any word in their favour."""
    words, urls = lexicon("words"), lexicon("urls")
    labels: dict[str, list[str]] = {}
    for url, label in body.links[:MAX_LINKS]:
        labels.setdefault(url, []).append(label)
    any_path = not _ACTIONS.isdisjoint(urls.kinds(" ".join(labels)[:MAX_SOURCE]))
    position = -1
    for url in body.urls[:MAX_LINKS]:
        previous, position = position, body.text.find(LINK, position + 1)
        if position < 0:
            break
        named = url in labels and body.text.endswith(" (", 0, position)
        if named and not any_path and not _HINTS & body.kinds_in(previous, position + 100):
            continue
        label_start = _label_start(body, position, labels[url]) if named else position
        start, end = _context(body, label_start, position)
        label = body.kinds_in(label_start, position) if named else None
        before, after = body.kinds_in(start, label_start), body.kinds_in(position, end)
        if label is None or _HINTS & (label | before | after) or _ACTIONS & urls.kinds(url):
            yield Place(url, label, before, after, start, end, body.is_quoted(position))
    # A button that is an image has no place in the text, and its label is the image's alt text.
    for url, alts in labels.items():
        if url not in body.urls:
            yield Place(url, words.kinds(plain(" ".join(alts)[:200])), set(), set())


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


def _has_token(target: str) -> bool:
    """Whether some part is a secret rather than words, a date or a small id."""
    if _NAMED_TOKEN.search(target):
        return True
    return not all(_NO_SECRET.fullmatch(piece) for piece in _PIECE.findall(target))


def _path_kinds(target: str) -> set[str]:
    # Tokens go first, or their random letters would now and then spell a word.
    readable = _PIECE.sub(lambda piece: piece[0] if _NO_SECRET.fullmatch(piece[0]) else "", target)
    return lexicon("urls").kinds(readable) | (lexicon("words").kinds(readable) & _ACTIONS)


def _asks(kinds: set[str], topic: Topic) -> float:
    """How plainly these words ask to verify, reset or sign in, from 0 to 1."""
    if kinds & {"verify", "reset", "invite"}:
        return 1
    if "confirm" in kinds:
        about = {"account", "sign_up", "sign_in"}
        return 1 if kinds & about else 0.8 if topic.kinds & about else 0.4
    if kinds & _ACTIONS:
        # Any mail may say "Log in" on a tracked button. One that signs you in says more.
        fleeting = topic.kinds & {"once", "caution"} or {"expiry", "minute"} <= topic.kinds
        wanted = topic.subject & (_ACTIONS | {"once"})
        return 0.3 + 0.3 * bool(fleeting) + 0.3 * bool(wanted) + 0.1 * ("expiry" in topic.kinds)
    return 0


def _is_for_something_else(place: Place, path: set[str], topic: Topic, has_code: bool) -> bool:
    """Unsubscribing, help, or the way out for somebody who did not ask for the mail."""
    label = place.label or set()
    if "aside" in path or "deny" in label:
        return True
    if label & {"verify", "confirm"}:
        return False
    if "aside" in label or "notice" in topic.subject:
        return True
    if "deny" in place.before and "caution" not in place.before:  # Not "if not, ignore this".
        is_button = label & _ACTIONS and "deny" not in place.after and not has_code
        return not (is_button and topic.subject & label & _ACTIONS)
    around = place.before | place.after
    return "aside" in around and not label & _ACTIONS and _asks(around, topic) < 0.6


def _weigh(place: Place, path: set[str], topic: Topic, *, has_code: bool) -> float:
    if _is_for_something_else(place, path, topic, has_code):
        return 0
    label, around = place.label or set(), place.before | place.after
    by_label, by_path = _asks(label, topic), _asks(path, topic)
    # A button speaks for itself. A bare URL or a "click here" takes its sense from its sentence.
    leans = place.label is None or "click" in label | place.before or by_label > 0
    by_sentence = _asks(around, topic)
    if not leans:
        by_sentence *= 0.7 if by_sentence >= 0.8 and not has_code else 0
    points = 4.5 * max(by_label, by_sentence) + min(by_label, by_sentence) + 3 * by_path
    points += 0.75 * bool(by_label) + 2 * _asks(topic.subject, topic) + 0.5 * min(topic.access, 3)
    if leans and ("click" in label or around & {"click", "expiry"}):
        points += 1.5
    if has_code and label & (_ACTIONS | {"click"}) and topic.subject & _ACTIONS:
        points += 1.5  # The button that saves typing the code.
    if _NAMED_TOKEN.search(place.url):
        points += 1
    elif not _TRACKER.search(place.url):
        points += 0.5  # Also prefers the direct URL when a mail gives both.
    # A short automatic mail about an account is there for the link that it spells out.
    if place.label is None and topic.brief:
        if by_path == 1 or topic.subject & {"verify", "confirm", "reset", "password"}:
            points += 2.5
        elif topic.subject & _ACTIONS or topic.access > 1:
            points += 1.5
    if has_code and "code" in place.before and not (by_path or "click" in label | place.before):
        points -= 3 * (not by_label)  # The sentence is about the code.
    points -= 4 * ("trade" in label) + 3 * ("trade" in path) + 1.5 * ("trade" in around)
    points -= 4 * ("technical" in label | place.before and not by_path)
    points -= max(0, topic.trade - topic.access) + 2 * topic.conversation
    return points - 3 * ("notice" in topic.subject and "account" not in label)
