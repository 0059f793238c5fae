"""Finds what is shaped like a code, and is not part of a date, price, address or phone number."""

import re
import unicodedata
from collections.abc import Iterator
from string import ascii_letters
from typing import Literal, NamedTuple

from postwicket.mail.codes.body import Body

MAX_CANDIDATES = 200
MAX_LABELS = 20

# A digit, or a capital that does not merely start a word. The class in front keeps the scan fast.
_SEED = re.compile(r"[A-Z\d](?:(?<=\d)|(?<=[a-z].)|(?=[a-z]*[A-Z\d]|[ |\t\n]+[A-Z\d]\b))")
_HYPHENATED = re.compile(r"\b(?!(?i:code|otp|pin|is)-)(?:[A-Za-z]{2,}-)+\Z", re.ASCII)
_END = r"(?![A-Za-z\d])"
_TOKEN = re.compile(
    rf"""
      [A-Za-z\d] (?P<gap>[ |\t\n]{{1,6}}|\ ?-\ ?) [A-Za-z\d]
        (?:(?:(?P=gap)|[ |\t]*-[ |\t]*|[ |\t]{{2,6}}) [A-Za-z\d]{_END}){{2,11}}  # One a cell.
    | \d{{2,4}} (?:(?:\ {{1,2}}|\ [-|·]\ |[\u2010-\u2015·]) \d{{2,4}}{_END}){{1,5}}
    | [A-Za-z\d]+ (?:[-\u2010-\u2013][A-Za-z\d]+)*
    """,
    re.VERBOSE,
)
_SPACED = re.compile(rf"(?:[A-Z\d]{{3}} [A-Z\d]{{3}}|[A-Z\d]{{4}} [A-Z\d]{{4}}){_END}")
_POINTED_AT = re.compile(
    r"(?:[^\n:.]{0,60}+\.?[:\n]\s*+|(?: \w{1,6})? )"
    r"#?(?P<code>\d{3}\.\d{3}|[a-z]{3,8}(?:-[a-z]{3,8}){1,4}|[A-Za-z\d]{4,10})(?:\.\s| *\n|\.?$)"
)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{4}|q[^u]|^[^aeiou]+$")
_PREFIXED = re.compile(r"(?:[A-Z]|OTP|PIN|CODE)-\d{4,}")
_GROUPS = re.compile(r"[A-Za-z\d]+")
_JOINED_BEFORE = re.compile(r"(?:[#№$€£¥₹₩₽+©〒] ?|[/\\@=&%]|\w[._*•]|\*{3}|\d[,:]|\d\) ?|[À-ɏ])\Z")
_JOINED_AFTER = re.compile(
    r"[,:/]\d|\.[a-z\d]|_\w|[/\\@=%#À-ɏ]| ?[%$€£₽₺₫円元원年년月]"
    r"| (?:USD|EUR|GBP|INR|CHF|kr|zł|Kč|руб|год|г\.|points|miles|km|MB|GB)"
)
_MEASURE = re.compile(
    r"\d+-?(?:st|nd|rd|th|am|pm|px|[kmg]b|min|h|hrs?|x|s)|\d\d?-[^\W\d]{3,}", re.I
)
_WORD_AND_NUMBER = re.compile(
    r"[A-Z]?[a-z]{3,}-?\d+|(?:[A-Z]?[a-z]{2,}-?)+[A-Z]*|[A-Z]+s|[a-z]?[A-Z]+[a-z]{3,}"
)
_DATE = re.compile(r"(?:19|20)\d\d-\d\d-\d\d|\d\d?-\d\d?-(?:19|20)\d\d|20\d\d-20\d\d")


class Candidate(NamedTuple):
    start: int
    end: int
    value: str
    shape: Literal["digits", "mixed", "letters"]


def has_digits_or_capitals(text: str) -> bool:
    """A quick test that most codes pass and most plain prose fails."""
    return _SEED.search(text) is not None


def candidates(body: Body) -> Iterator[Candidate]:
    """Every token of the text that could be a code."""
    text, position = body.text, 0
    seen: set[int] = set()
    for _ in range(MAX_CANDIDATES):
        if not (seed := _SEED.search(text, position)):
            break
        before = text[max(position, seed.start() - 40) : seed.start()]
        start = seed.start() - len(before) + len(before.rstrip(ascii_letters))
        if joined := _HYPHENATED.search(text, max(position, start - 20), start):
            start = joined.start()
        token = _spaced_groups(body, start) or _TOKEN.match(text, start)
        assert token  # The seed itself matches.
        position = token.end()
        if position - start >= 4 and (candidate := _candidate(text, start, position)):
            seen.update(range(start, position))
            yield candidate
    for noun in [word for word in body.words if word.kind in ("code", "otp")][:MAX_LABELS]:
        token = _POINTED_AT.match(text, noun.end)
        if token and token.start("code") not in seen and (candidate := _word_like(token)):
            yield candidate


def _word_like(token: re.Match[str]) -> Candidate | None:
    """A code that looks like a word or an amount, which counts only where a label points at it."""
    value, (start, end) = token["code"], token.span("code")
    if not value.isascii():
        return None
    if (digits := value.replace(".", "")).isdigit():
        return Candidate(start, end, digits, "digits") if len(digits) <= 10 else None
    if not value.replace("-", "").isalpha():
        return Candidate(start, end, value, "mixed")
    # Not "your code is below", nor a name under the word "code".
    plain_word = (":" not in token[0] or not value.islower()) and value.count("-") < 2
    return None if plain_word and not is_random(value) else Candidate(start, end, value, "letters")


def is_random(letters: str) -> bool:
    """Whether these letters could hardly be a word."""
    return _UNPRONOUNCEABLE.search(letters.lower().replace("-", "")) is not None


def _spaced_groups(body: Body, start: int) -> re.Match[str] | None:
    """Two groups such as "K7Q 2XD", which anywhere but at the end of a line are two words."""
    token = _SPACED.match(body.text, start)
    if token and body.is_blank(token.end(), body.sentence(*token.span())[1]):
        first, second = token[0].split()
        if not (
            first.isalpha() and second.isdigit() and is_listed_word(body, start, start + len(first))
        ):
            return token
    return None


def is_listed_word(body: Body, start: int, end: int) -> bool:
    """Whether this span is a listed word, such as "OTP" or "VERIFY"."""
    return any(w.end - w.start >= min(5, end - start) for w in body.words_in(start, end))


def _candidate(text: str, start: int, end: int) -> Candidate | None:
    token = text[start:end]
    if _JOINED_BEFORE.search(text, max(0, start - 3), start) or _JOINED_AFTER.match(text, end):
        return None
    if not token.isascii():
        token = "".join(str(unicodedata.decimal(char, char)) for char in token)
    groups = _GROUPS.findall(token)
    if _PREFIXED.fullmatch(token):
        del groups[0]  # "G-123456": the form already shows the prefix.
    value, sizes = "".join(groups), [len(group) for group in groups]
    if value.isdigit():
        even = max(sizes) - min(sizes) <= (len(sizes) == 2)  # Phone numbers are 3-3-4 and the like.
        fits = 4 <= len(value) <= 10 and even and not _DATE.fullmatch(token)
        return Candidate(start, end, value, "digits") if fits else None
    if not 4 <= len(value) <= (12 if len(groups) == 1 else 20):
        return None
    if _MEASURE.fullmatch(token) or _WORD_AND_NUMBER.fullmatch(token):
        return None
    shape: Literal["mixed", "letters"] = "letters" if value.isalpha() else "mixed"
    keeps_dashes = max(sizes) > 1 and " " not in token
    return Candidate(start, end, "-".join(groups) if keeps_dashes else value, shape)
