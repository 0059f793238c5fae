"""Picks the one-time link: it carries a token, and its label, sentence or path asks to be used."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from postwicket.mail.codes.body import LINK, Body, Found, Topic
from postwicket.mail.codes.words import lexicon

PASS = 5.0
MAX_LINKS = 80

_ACTIONS = frozenset({"verify", "confirm", "sign_in", "sign_up", "reset", "invite"})
_PARTS = re.compile(r"https?://([^/?#]*)(.*)", re.DOTALL)
# Campaign tags, the recipient and where to go afterwards say nothing of what a link does.
_NOISE = re.compile(
    r"(?<=[?&])(?:utm_\w+|mc_\w+|e?mail|redirect\w*|return\w*|next|continue\w*|callbackUrl|ref"
    r"|source|campaign|lang|locale)=[^&#]*",
    re.I,
)
_NAMED_TOKEN = re.compile(
    r"(?:token|code|key|otp|hash|ticket|nonce|secret|sig\w*|[?&][tkc])=[^&]{4}", re.I
)
_RUN = re.compile(r"[A-Za-z\d_-]{8,}")
_SLUG = re.compile(r"(?:(?:[A-Z]?[a-z]{2,14}){1,4}\d?|[A-Za-z]|[A-Z]{2,5}|\d{1,8}|v\d)?")


def find_link(body: Body, topic: Topic, *, has_code: bool) -> Found | None:
    """The best link that passes. An unquoted one beats any quoted one, and the first wins a tie."""
    if not topic.kinds & (_ACTIONS | {"once", "expiry", "code"}) and not topic.automatic:
        return None
    best: tuple[bool, float] | None = None
    found = None
    for url, label_start, position in _places(body):
        start, end = _context(body, label_start, position)
        label = body.kinds_in(label_start, position)
        before = body.kinds_in(start, label_start)
        after = body.kinds_in(position, end)
        named = label_start < position
        if named and not (label or before or after or _ACTIONS & lexicon("urls").kinds(url)):
            continue
        target = _target(url)
        if not _has_token(target):
            continue
        path = lexicon("urls").kinds(target)
        points = _weigh(topic, label, before, after, path, named=named, has_code=has_code)
        rank = (not body.is_quoted(position), points)
        if points >= PASS and (best is None or rank > best):
            best = rank
            found = Found(url, points - PASS, body.excerpt(start, end), label | before | path)
    return found


def _places(body: Body) -> Iterator[tuple[str, int, int]]:
    """Each URL, where its label starts (at the URL if it has none), and where it stands."""
    labels: dict[str, list[str]] = {}
    for url, label in body.links[: 2 * MAX_LINKS]:
        labels.setdefault(url, []).append(label)
    position = -1
    for url in body.urls[:MAX_LINKS]:
        if (position := body.text.find(LINK, position + 1)) < 0:
            return
        start = position
        if url in labels and body.text.endswith(" (", 0, position):
            line = body.text.rfind("\n", 0, position) + 1
            fitting = [s for s in labels[url] if s and body.text.endswith(s, 0, position - 2)]
            start = max(line, position - 2 - len((fitting or labels[url])[0]))
        yield url, start, position


def _context(body: Body, label_start: int, position: int) -> tuple[int, int]:
    """The words that introduce a link, short of those that belong to its neighbours."""
    start, end = body.sentence(label_start, position + 1)
    if body.is_blank(start, label_start):
        previous = body.sentence_before(start)
        if LINK not in body.text[previous[0] : start]:
            start = previous[0]
    start = max(start, body.text.rfind(LINK, start, label_start) + 1)
    return start, position + 1 if LINK in body.text[position + 1 : end] else end


def _target(url: str) -> str:
    """What follows the host, decoded, since a tracker often holds the real URL in its own."""
    parts = _PARTS.match(url[:4000])
    return unquote(_NOISE.sub("", parts[2])) if parts else ""


def _has_token(target: str) -> bool:
    """Whether some part is a secret rather than words, a date or a small id."""
    if _NAMED_TOKEN.search(target):
        return True
    pieces = (piece for run in _RUN.findall(target) for piece in re.split("[_-]", run))
    return any(len(piece) > 40 or not _SLUG.fullmatch(piece) for piece in pieces)


def _asks(kinds: set[str], topic: Topic) -> float:
    """How plainly these words ask to verify, reset or sign in, from 0 to 1."""
    if kinds & {"verify", "reset", "invite"}:
        return 1
    if "confirm" in kinds:
        about = {"account", "sign_up", "sign_in"}
        return 1 if kinds & about else 0.8 if topic.kinds & about else 0.4
    if kinds & {"sign_in", "sign_up", "password"}:
        # Any mail may say "Log in" on a tracked button. One that signs you in says more.
        fleeting = topic.kinds & {"once", "caution"} or {"expiry", "minute"} <= topic.kinds
        wanted = topic.subject & (_ACTIONS | {"once"})
        return 0.3 + 0.3 * bool(fleeting) + 0.25 * bool(wanted) + 0.1 * ("expiry" in topic.kinds)
    return 0


def _weigh(
    topic: Topic,
    label: set[str],
    before: set[str],
    after: set[str],
    path: set[str],
    *,
    named: bool,
    has_code: bool,
) -> float:
    by_label, by_path = _asks(label, topic), _asks(path, topic)
    if (
        "aside" in path
        or "deny" in label
        or ("aside" in label and not label & {"verify", "confirm"})
    ):
        return 0
    # A button speaks for itself. A bare URL or a "click here" takes its sense from its sentence.
    around = before | after
    if (
        "deny" in before
        and not label & {"verify", "confirm"}
        and (by_label < 0.8 or "notice" in topic.kinds or has_code)
    ):
        return 0
    leans = not named or "click" in label or by_label > 0
    by_sentence = _asks(around, topic) * (1 if leans else 0.5)
    if not by_label and "aside" in around and not by_sentence >= 0.8:
        return 0
    points = 4.5 * max(by_label, by_sentence) + min(by_label, by_sentence) + 3 * by_path
    points += 0.5 * bool(by_label)
    points += 2 * _asks(topic.subject, topic) + 0.5 * min(topic.access, 3)
    if leans and ("click" in label or around & {"click", "expiry"}):
        points += 1.5 if not has_code or "code" in around or by_sentence else 0
    if has_code and not by_path and not by_label and "code" in before and "click" not in before:
        points -= 3  # The sentence is about the code.
    points -= 4 * ("trade" in label) + 3 * ("trade" in path) + 1.5 * ("trade" in around)
    points -= max(0, topic.trade - topic.access) + 2 * topic.conversation
    if "notice" in topic.subject and "confirm" not in label and "verify" not in label:
        points -= 4
    return points
