"""Ties a candidate to its own label: "login code", "promo code", "order number"."""

import re
from typing import NamedTuple

from postwicket.mail.codes.body import NUMBER, Body
from postwicket.mail.codes.shapes import Candidate
from postwicket.mail.codes.words import Word

# What a label is worth.
CERTAIN = 5.0
BARE = 2.5  # "Code" and nothing more.
UNKNOWN = 1.0  # "Candidate code": of some kind that is on no list.
FOREIGN = -10.0  # It names another kind of code.

_QUALIFIERS = {
    **dict.fromkeys(("verify", "sign_in", "sign_up", "reset"), CERTAIN),
    "once": 4.5,  # Vouchers and lockers have one-time codes too.
    **dict.fromkeys(("confirm", "secure"), 4.0),
    **dict.fromkeys(("trade", "handover", "technical", "stale"), FOREIGN),
}
_REACH = 24  # Characters between a noun and its qualifier.
_DIRECTLY_AFTER = re.compile(r"[^\W\d]{0,3}[ .]{0,2}(?:in |with )?")
_AFTER_A_LINKING_WORD = re.compile(r"[^\W\d]{0,4}\.?(?: [^\W\d]{1,7}){0,2}(?<!\.)[^\w,.!]*|\.:? ")
_NAME = re.compile(r"(?<= )[A-Z][A-Za-z]+ \Z")
_KIND_BEFORE = re.compile(r"\b[Yy]our (?!new |unique |personal |own |digit |email )[a-z]+ \Z")
_KIND_AFTER = re.compile(r" d[eio] [^\W\dA-Z]{4}")
_UNITS = frozenset({"second", "minute", "hour", "day"})
_ASKING = frozenset({"enter", "verify", "confirm", "sign_in"})


class Label(NamedTuple):
    worth: float
    distance: int  # Characters between the noun and the candidate.
    follows: bool  # As in "123456 is your code".


def lead_in(body: Body, position: int) -> int:
    """Where the words start that introduce a code on a line of its own."""
    nearest = body.sentence_before(position)[0]
    if _nouns(body, nearest, position):
        return nearest
    earlier = body.sentence_before(nearest)[0]
    # "Here is your code. Enter it in the app." A number in between has taken the label already.
    taken = NUMBER.search(body.text, earlier, position)
    return earlier if _nouns(body, earlier, nearest) and not taken else nearest


def column_heading(body: Body, candidate: Candidate) -> tuple[int, int] | None:
    """The bounds of the cell above, if the candidate is in a table under a row of headings."""
    start, end = body.line(candidate.start, candidate.end)
    if not start or not (bars := body.text.count(" | ", start, end)):
        return None
    position = body.line(start - 1, start - 1)[0]
    headings = body.text[position : start - 1].split(" | ")
    if len(headings) != bars + 1 or NUMBER.search(body.text, position, start):
        return None
    if _nouns(body, start, candidate.start):
        return None  # The rows have the headings.
    column = body.text.count(" | ", start, candidate.start)
    position += sum(len(heading) + len(" | ") for heading in headings[:column])
    return position, position + len(headings[column])


def find_label(body: Body, candidate: Candidate, start: int, end: int) -> Label | None:
    """The nearest label in a span: before the candidate if there is one, or else after it."""
    if nouns := _nouns(body, start, candidate.start)[::-1]:
        end, distance = candidate.start, candidate.start - nouns[0].end
    elif nouns := _nouns(body, candidate.end, end):
        start, distance = candidate.end, nouns[0].start - candidate.end
    else:
        return None
    if any(noun.kind == "otp" and abs(noun.start - nouns[0].start) < 6 for noun in nouns):
        worth = FOREIGN if _qualify(body, nouns[0], start, end, reach=3) == FOREIGN else CERTAIN
    else:
        worth = _qualify(body, nouns[0], start, end, _REACH)
    return Label(worth, distance, follows=nouns[0].start > candidate.start)


def is_named_otherwise(body: Body, candidate: Candidate, start: int) -> bool:
    """Whether the words next to it call it an order, a card, a duration or a void code."""
    text, position = body.text, candidate.start
    if len(candidate.value) == 4 and _UNITS & body.kinds_in(candidate.end, candidate.end + 2):
        return True
    name = len(candidate.value) < 6 and _NAME.search(text, max(0, position - 16), position)
    if name and not body.words_in(name.start() - 1, position):
        return True  # "RFC 6238", "Office 2019", "OR 97035".
    for word in body.words_in(max(start - 5, position - 32), position):
        if word.kind not in ("thing", "stale", "technical"):
            continue
        opening = max(body.sentence(word.start, word.start + 1)[0], position - 200)
        nouns = _nouns(body, opening, position)
        if nouns and word.end <= nouns[-1].end:
            continue
        if _DIRECTLY_AFTER.fullmatch(text, word.end, position):
            # "Enter the number 774410", but not "enter order number 774410".
            lead = [each.kind for each in body.words_in(word.start - 14, word.start)]
            if word.kind == "thing" and lead[-1:] == ["enter"]:
                continue
            return True
        if nouns and NUMBER.search(text, nouns[-1].end, word.start):
            nouns = []  # In "your code is 660192 (ref: KXQP)" the noun has its number already.
        # In "the code for your account is 9034" the account does not take the number.
        spoken_for = nouns or _ASKING & body.kinds_in(opening, word.start)
        if not spoken_for and _AFTER_A_LINKING_WORD.fullmatch(text, word.end, position):
            return True
    return False


def _nouns(body: Body, start: int, end: int) -> list[Word]:
    """The words for "code" in a span. A password is one only if it is a one-time password."""
    words = body.words_in(start, end)
    once = any(word.kind == "once" for word in words)
    return [w for w in words if w.kind in ("code", "otp") or (once and w.kind == "password")]


def _qualify(body: Body, noun: Word, start: int, end: int, reach: int) -> float:
    """What the closest qualifier in its clause makes of a noun: "code de réduction"."""
    ranked = []
    for word in body.words_in(max(start, noun.start - 2 * _REACH), min(end, noun.end + reach)):
        if word.kind not in _QUALIFIERS:
            continue
        between = body.text[min(word.end, noun.end) : max(word.start, noun.start)]
        if len(between) > (6 if word.kind == "technical" else reach) or "," in between:
            continue
        if word.kind == "stale" and word.start < noun.start:
            return FOREIGN  # "Your old login code".
        worth = _QUALIFIERS[word.kind]
        ranked.append((len(between), worth != FOREIGN, -worth))
    if ranked:
        return -min(ranked)[2]
    kind_before = _KIND_BEFORE.search(body.text, max(start, noun.start - 24), noun.start)
    return UNKNOWN if kind_before or _KIND_AFTER.match(body.text, noun.end, end) else BARE
