"""Picks the one-time code: each candidate gets points for its label, its place and its mail."""

import re

from postwicket.mail.codes.body import Body, Found, Topic
from postwicket.mail.codes.shapes import Candidate, candidates, lexical
from postwicket.mail.codes.words import Word

PASS = 5.0
FOREIGN = -10.0  # The worth of a label that names another kind of code.

# What a word does to the noun "code" beside it.
_QUALIFIERS = {
    **dict.fromkeys(("verify", "sign_in", "sign_up", "reset"), 5.0),
    "once": 4.5,  # Vouchers and lockers have one-time codes too.
    **dict.fromkeys(("confirm", "secure"), 4.0),
    **dict.fromkeys(("trade", "handover", "technical", "stale"), FOREIGN),
}
_REACH = 24  # Characters between a noun and its qualifier.
_DIRECTLY_AFTER = re.compile(r"[^\W\d]{0,3}[ .]{0,2}(?:in |with )?")
_AFTER_A_LINKING_WORD = re.compile(r"[^\W\d]{0,4}\.?(?: [^\W\d]{1,7}){0,2}(?<!\.)[^\w,.!]*|\.:? ")
_NAME = re.compile(r"(?<= )[A-Z][A-Za-z]+ \Z")
_VOUCHER = re.compile(
    r"(?:[^\WAEIOU\d]{0,2}[AEIOUY]{1,2}[^\WAEIOU\d]{0,2}){1,4}(?<=[A-Z]{4})-?(?:\d[05]|20\d\d)"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_POINTS_AT_NEXT = re.compile(r"(?:[:=：\"'“«「【\[*]|\bis|[はは为為是는은])[ \n]*\Z")
_UNITS = frozenset({"second", "minute", "hour", "day"})


def find_code(body: Body, topic: Topic, *, is_subject: bool = False) -> Found | None:
    """The best candidate that passes. An unquoted one beats any quoted one."""
    best: tuple[bool, float] | None = None
    found = None
    every = list(candidates(body))
    alone = {c for c in every if not is_subject and _is_alone(body, c)}
    if len({c.value for c in alone if c.shape != "letters"}) > 3:
        every = [c for c in every if c not in alone]  # A sheet of backup codes, or a table.
    for candidate in every:
        points, start, end = _weigh(body, topic, candidate, candidate in alone)
        rank = (not body.is_quoted(candidate.start), points)
        if points >= PASS and (best is None or rank > best):
            best = rank
            kinds = body.kinds_in(start, end)
            found = Found(candidate.value, points - PASS, body.excerpt(start, end), kinds)
    return found


def _is_alone(body: Body, candidate: Candidate) -> bool:
    start, end = body.line(candidate.start, candidate.end)
    return body.is_blank(start, candidate.start) and body.is_blank(candidate.end, end)


def _weigh(body: Body, topic: Topic, candidate: Candidate, alone: bool) -> tuple[float, int, int]:
    """The candidate's points, and the bounds of the words that they rest on."""
    start, end = body.sentence(candidate.start, candidate.end)
    if alone or (body.is_blank(start, candidate.start) and _is_introduced(body, candidate)):
        start = _lead_in(body, start)
    label = _label(body, candidate, start, end)
    if label == FOREIGN or _is_something_else(body, candidate, start):
        return 0, start, end
    near = body.kinds_in(start, end)
    pointed_at = _is_introduced(body, candidate)
    if candidate.shape == "letters" and not _letters_may_be_a_code(body, candidate, alone, label):
        return 0, start, end

    points = min(topic.access, 3) + _shape_points(candidate, alone or pointed_at)
    points += 0.5 * topic.automatic - 1.5 * topic.conversation
    if alone:
        points += 2.5 + 2 * topic.brief
    elif label and (pointed_at or _opens_its_sentence(body, candidate, start)):
        points += 1 + topic.brief
    elif label:
        points -= _distance_points(body, candidate, start, end)
    if label:
        points += label + 2 * ("enter" in near)
    else:
        points += _unlabelled_points(topic, candidate, near, alone or pointed_at)
    if "handover" in topic.subject | near and not near & {"sign_in", "sign_up", "reset", "account"}:
        points -= 9
    if label < 5 and not {"enter", "verify"} <= near:
        points -= max(0.0, 2.0 * topic.trade - topic.access) + 2 * ("trade" in near)
    elif topic.trade > topic.access + 1:
        points -= topic.trade - topic.access
    return points, start, end


def _lead_in(body: Body, position: int) -> int:
    """Where the words start that introduce a code on a line of its own."""
    nearest = body.sentence_before(position)[0]
    if _nouns(body, nearest, position):
        return nearest
    earlier = body.sentence_before(nearest)[0]
    # "Here is your code. Enter it in the app." A number in between has taken the label already.
    taken = re.search(r"\d{4}", body.text[earlier:position])
    return earlier if _nouns(body, earlier, nearest) and not taken else nearest


def _unlabelled_points(topic: Topic, candidate: Candidate, near: set[str], apart: bool) -> float:
    """With no noun beside it, a code needs a sentence that asks for it or a subject that names it."""
    asks = bool(near & {"verify", "confirm", "sign_in", "once", "reset"})
    points = 2.0 * ("enter" in near) + 1.5 * asks
    usual = candidate.shape == "digits" and len(candidate.value) == 6
    if topic.subject & {"code", "otp"} and (apart or points or usual):
        points += 2 + bool(topic.subject & {"otp", "verify", "sign_in", "once"})
    elif apart and topic.kinds & {"code", "otp"}:
        points += 1
    elif points and topic.subject & {"verify", "confirm", "sign_in", "reset"}:
        points += 1.5
    if not (apart or "enter" in near):
        points -= 1 if usual else 3
    return points


def _is_introduced(body: Body, candidate: Candidate) -> bool:
    return bool(_POINTS_AT_NEXT.search(body.text, max(0, candidate.start - 6), candidate.start))


def _opens_its_sentence(body: Body, candidate: Candidate, start: int) -> bool:
    """As in "123456 is your code"."""
    follows = _nouns(body, candidate.end, candidate.end + 45)
    return (
        bool(follows)
        and not _YEAR.fullmatch(candidate.value)
        and body.is_blank(start, candidate.start)
    )


def _nouns(body: Body, start: int, end: int) -> list[Word]:
    """The words for "code" in a span. A password is one only if it is a one-time password."""
    words = body.words_in(start, end)
    once = any(word.kind == "once" for word in words)
    return [w for w in words if w.kind in ("code", "otp") or (once and w.kind == "password")]


def _label(body: Body, candidate: Candidate, start: int, end: int) -> float:
    """The worth of the nearest label, before the candidate if there is one, or else after it."""
    nouns = _nouns(body, start, candidate.start)[::-1] or _nouns(body, candidate.end, end)
    if not nouns:
        return 0
    if any(noun.kind == "otp" and abs(noun.start - nouns[0].start) < 6 for noun in nouns):
        return _qualify(body, nouns[0], start, end, candidate, reach=3) or 5
    return _qualify(body, nouns[0], start, end, candidate, _REACH) or 2.5


def _qualify(body: Body, noun: Word, start: int, end: int, own: Candidate, reach: int) -> float:
    """What the closest qualifier makes of a noun: "login code", "code de réduction"."""
    if noun.start < own.start:
        end = own.start
    else:
        start = own.end
    nearest = None
    for word in body.words_in(max(start, noun.start - 2 * _REACH), min(end, noun.end + reach)):
        gap = max(noun.start - word.end, word.start - noun.end, 0)
        if word.kind in _QUALIFIERS and gap <= reach:
            worth = _QUALIFIERS[word.kind]
            if word.kind == "technical" and gap > 6:
                continue
            rank = (gap, worth != FOREIGN, -worth)
            if word.kind == "stale" and word.start < noun.start:
                return FOREIGN  # "Your old login code".
            if nearest is None or rank < nearest[0]:
                nearest = rank, worth
    return nearest[1] if nearest else 0


def _is_something_else(body: Body, candidate: Candidate, start: int) -> bool:
    """Whether the words next to it call it an order, a card, a duration or a void code."""
    text = body.text
    if candidate.shape == "digits" and len(candidate.value) == 4:
        after = body.kinds_in(candidate.end, candidate.end + 2)
        if after & _UNITS:
            return True
    if len(candidate.value) < 6 and (
        name := _NAME.search(text, max(0, candidate.start - 16), candidate.start)
    ):
        if not body.words_in(name.start() - 1, candidate.start):
            return True  # "RFC 6238", "Office 2019", "OR 97035".
    for word in body.words_in(max(0, candidate.start - 32), candidate.start):
        if word.kind not in ("thing", "stale", "technical"):
            continue
        opening = body.sentence(word.start, word.start + 1)[0]
        nouns = _nouns(body, opening, candidate.start)
        if nouns and word.end <= nouns[-1].end:
            continue
        # "Code for order 5512 is 9034": the order takes the number right after it and no other.
        gap = _DIRECTLY_AFTER if nouns else _AFTER_A_LINKING_WORD
        if word.start >= start - 5 and gap.fullmatch(text, word.end, candidate.start):
            asks = body.kinds_in(opening, word.start) & {"enter", "verify", "confirm", "sign_in"}
            if nouns or not asks or _DIRECTLY_AFTER.fullmatch(text, word.end, candidate.start):
                return True
    return False


def _letters_may_be_a_code(body: Body, candidate: Candidate, alone: bool, label: float) -> bool:
    """Capitals are also headings and brands, so they need a label and a place of their own."""
    if lexical(body, candidate.start, candidate.end):
        return False
    if alone or _is_introduced(body, candidate):
        return bool(label) or (alone and _is_unpronounceable(candidate.value))
    return bool(label) and _is_unpronounceable(candidate.value) and len(candidate.value) > 4


def _is_unpronounceable(letters: str) -> bool:
    return (
        re.search(r"[^aeiouy]{4}|q[^u]|^[^aeiou]+$", letters.lower().replace("-", "")) is not None
    )


def _shape_points(candidate: Candidate, set_apart: bool) -> float:
    if candidate.shape == "letters":
        return 0 if _is_unpronounceable(candidate.value) else -1.5
    if _VOUCHER.fullmatch(candidate.value):
        return -3
    if candidate.shape == "mixed":
        return 0.25 if set_apart or candidate.value.isupper() else -0.5
    if _YEAR.fullmatch(candidate.value):
        return -1.5 if set_apart else -5
    return 1 if len(candidate.value) == 6 else 0.25


def _distance_points(body: Body, candidate: Candidate, start: int, end: int) -> float:
    gaps = (
        max(candidate.start - noun.end, noun.start - candidate.end)
        for noun in _nouns(body, start, end)
    )
    return min(3, min(gaps, default=0) / 25)
