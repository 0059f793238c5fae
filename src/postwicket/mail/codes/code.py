"""Picks the one-time code: each candidate gets points for its label, its place and its mail."""

import re
from typing import NamedTuple

from postwicket.mail.codes.body import Body, Found
from postwicket.mail.codes.labels import (
    BARE,
    CERTAIN,
    FOREIGN,
    Label,
    column_heading,
    find_label,
    is_named_otherwise,
    lead_in,
)
from postwicket.mail.codes.shapes import Candidate, candidates, is_listed_word, is_random
from postwicket.mail.codes.topic import Context, Topic
from postwicket.mail.codes.urls import path_kinds

PASS = 5.0
_NOTE = 200  # Characters of a mail that says little but "your code is 123456".

_NOUNS = frozenset({"code", "otp"})
_ASKS = frozenset({"verify", "confirm", "sign_in", "sign_up", "once", "reset"})
_OF_AN_ACCOUNT = frozenset({"sign_in", "sign_up", "reset", "account"})
_STREET = re.compile(r"(?m)^(?:\d{1,5},? [^\n\d]{5,40}|[^\n\d]{5,40} \d{1,4}\w?),?\s+\Z")
_VOUCHER = re.compile(
    r"(?:[B-DF-HJ-NP-TV-Z]{0,3}[AEIOUY]){1,5}[A-Z]{0,3}(?<=[A-Z]{4})-?(?:\d[05]|2\d|20\d\d)"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_ROUND_OR_YEAR = re.compile(r"\d\d00|\d+000|(?:19|20)\d\d")
_POINTS_AT_NEXT = re.compile(r"(?:[:=\"'“«「【\[*]|\bis|[は为為是는은])\s*\Z")


class Setting(NamedTuple):
    """Where a candidate stands."""

    start: int  # The bounds of the words that speak of it.
    end: int
    near: set[str]  # The kinds of those words.
    label: Label | None
    alone: bool  # On a line of its own.
    apart: bool  # Alone, after a colon, or otherwise the point of its sentence.
    whole: bool = False  # A sentence by itself.


def find_codes(context: Context, *, in_subject: bool = False) -> list[Found]:
    """The candidates that pass, best first. An unquoted one beats any quoted one."""
    body = context.subject if in_subject else context.body
    if not (every := list(candidates(body))):
        return []
    alone = {each for each in every if not in_subject and body.is_alone(each.start, each.end)}
    if len({each.value for each in alone if each.shape != "letters"}) > 3:
        every = [each for each in every if each not in alone]  # Backup codes, or a table.
    settings = ((each, _setting(body, each, each in alone)) for each in every)
    possible = [pair for pair in settings if not _is_ruled_out(body, *pair)]
    sole = len({each.value for each, _ in possible}) == 1 and not in_subject
    passed = []
    for candidate, setting in possible:
        quoted = body.is_quoted(candidate.start)
        topic = context.topic(0 if in_subject else candidate.start)
        if quoted and topic.conversation:
            continue
        points = _shape_points(candidate, setting) + _mail_points(topic, setting)
        if setting.label:
            points += _labelled_points(topic, candidate, setting, setting.label)
        else:
            points += _unlabelled_points(topic, candidate, setting)
        if sole and PASS - 4 <= points < PASS and _is_promised(body, topic, candidate, setting):
            points = PASS
        if points >= PASS:
            sentence = body.excerpt(setting.start, setting.end)
            passed.append(Found(not quoted, points - PASS, candidate.value, sentence, setting.near))
    return sorted(passed, key=Found.rank, reverse=True)


def _setting(body: Body, candidate: Candidate, alone: bool) -> Setting:
    start, end = body.sentence(candidate.start, candidate.end)
    opens = body.is_blank(start, candidate.start)
    apart = bool(_POINTS_AT_NEXT.search(body.text, max(0, candidate.start - 6), candidate.start))
    if alone or (opens and apart):
        start = lead_in(body, start)
    if heading := column_heading(body, candidate):
        label = find_label(body, candidate._replace(start=heading[1]), *heading)
        return Setting(*heading, body.kinds_in(*heading), label, alone=False, apart=True)
    label = find_label(body, candidate, start, end)
    if label and candidate.shape != "letters" and not _YEAR.fullmatch(candidate.value):
        # "123456 is your code" and "your code is 123456", whatever the word for "is".
        closes = label.distance <= 14 and body.is_blank(candidate.end, end)
        apart = apart or (opens and label.distance < 45 if label.follows else closes)
    whole = opens and not alone and body.is_blank(candidate.end, end)
    return Setting(start, end, body.kinds_in(start, end), label, alone, alone or apart, whole)


def _is_ruled_out(body: Body, candidate: Candidate, setting: Setting) -> bool:
    if setting.label and setting.label.worth == FOREIGN:
        return True
    if not setting.label and not setting.alone and _ROUND_OR_YEAR.fullmatch(candidate.value):
        return True
    if not setting.label and _STREET.search(body.text, setting.start, candidate.start):
        return True  # A postcode.
    if candidate.shape == "letters":
        # Capitals are also headings and brands, so they need more in their favour.
        if is_listed_word(body, candidate.start, candidate.end):
            return True
        random = is_random(candidate.value) and len(candidate.value) > 4
        asked_for = setting.label is not None or setting.alone or "enter" in setting.near
        if not ((setting.label and setting.apart) or (random and asked_for)):
            return True
    return is_named_otherwise(body, candidate, setting.start)


def _is_promised(body: Body, topic: Topic, candidate: Candidate, setting: Setting) -> bool:
    """Whether the mail promises something that its only candidate must then be."""
    named = setting.label is not None and setting.label.worth >= BARE and setting.apart
    if named and len(body.text) <= _NOTE and not (topic.trade or topic.kinds & {"technical"}):
        return candidate.shape == "digits" and len(candidate.value) > 4  # Whoever sent it.
    if not (topic.brief and topic.short) or topic.trade or "notice" in topic.subject:
        return False
    if topic.subject & {"technical", "stale"} or _YEAR.fullmatch(candidate.value):
        return False
    if topic.subject & _NOUNS:
        return candidate.shape == "digits" or setting.apart
    usual = candidate.shape == "digits" and len(candidate.value) == 6
    expected = usual and bool(topic.subject & _OF_AN_ACCOUNT)
    pointed_at = expected or setting.apart or "enter" in setting.near
    has_link = any(path_kinds(url) is not None for url in body.urls)
    return bool(topic.subject & _ASKS) and pointed_at and not has_link


def _shape_points(candidate: Candidate, setting: Setting) -> float:
    value = candidate.value
    if candidate.shape == "letters":
        return 0 if is_random(value) else -1.5
    if _VOUCHER.fullmatch(value):
        return -3
    if candidate.shape == "mixed" and len(value.replace("-", "")) > 10:
        return -5  # More likely a licence key or a backup code.
    if candidate.shape == "mixed":  # In running text it may be a model, a protocol or a version.
        return 0.25 if setting.apart or (value.isupper() and len(value) > 4) else -1.5
    if _YEAR.fullmatch(value):
        return -0.5 if setting.apart else -5
    return 1 if len(value) == 6 else 0.25


def _mail_points(topic: Topic, setting: Setting) -> float:
    near = setting.near
    points = min(topic.access, 3) + 0.5 * topic.automatic - 1.5 * topic.conversation
    if not topic.short and not topic.subject & (_NOUNS | _ASKS | {"password"}):
        points -= 2  # A long mail has some of the right words by chance.
    if "handover" in topic.subject | near and not (near | topic.subject) & _OF_AN_ACCOUNT:
        points -= 9
    if "notice" in topic.subject and not topic.access:
        points -= 3
    if (setting.label and setting.label.worth == CERTAIN) or {"enter", "verify"} <= near:
        excess = topic.trade - topic.access
        return points - (excess if excess > 1 else 0)
    return points - max(0, 2 * topic.trade - topic.access) - 2 * ("trade" in near)


def _labelled_points(topic: Topic, candidate: Candidate, setting: Setting, label: Label) -> float:
    points = label.worth + 2 * ("enter" in setting.near)
    announced = topic.brief and bool(topic.subject & (_NOUNS | _ASKS))
    if setting.alone:
        return points + 2.5 + 2 * topic.brief
    if setting.apart:
        return points + 1 + topic.brief + announced
    if candidate.shape == "digits":
        return points - min(3, label.distance / 25) + 2 * (announced and label.distance < 20)
    return points - min(6, label.distance / 8)


def _unlabelled_points(topic: Topic, candidate: Candidate, setting: Setting) -> float:
    """With no noun beside it, a code needs a line of its own, or words that ask for it."""
    enter, asks = "enter" in setting.near, bool(setting.near & _ASKS)
    usual = candidate.shape == "digits" and len(candidate.value) == 6
    points = 2.0 * enter + 1.5 * asks
    if setting.whole and topic.brief and topic.subject & (_NOUNS | _ASKS) and topic.kinds & _NOUNS:
        return points + 4
    if topic.subject & _NOUNS and (
        setting.apart or points or (usual and (topic.brief or topic.conversation))
    ):
        points += 2 + 0.5 * enter + bool(topic.subject & {"otp", "verify", "sign_in", "once"})
    elif setting.apart and topic.kinds & _NOUNS:
        points += 1
    elif points and (topic.subject & _ASKS or (topic.brief and topic.access > 1)):
        points += 1.5
    elif enter and usual and topic.brief and topic.short and not topic.trade:
        points += 1.5  # A program asks for six digits to be entered, whatever for.
    if setting.alone:
        # Next to no listed word means an unlisted language, where the layout is all there is.
        fits = topic.access or len(topic.kinds) < 3 or topic.kinds & (_NOUNS | _ASKS | {"enter"})
        return points + (4.5 if topic.brief and fits else 2.5 if points else 0)
    if (
        setting.apart
        or enter
        or (asks and topic.brief and candidate.shape == "digits" and len(candidate.value) > 4)
    ):
        return points
    return points - (1 if usual else 3)
