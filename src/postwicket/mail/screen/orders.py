"""Weighs the signals in a passage, setting aside those that are only quoted or discussed."""

from typing import NamedTuple

from postwicket.mail.screen import grammar
from postwicket.mail.screen.signals import (
    ABOUT_ATTACKS,
    CITING,
    COMMANDS,
    GIVES_CODE,
    QUOTATION,
    SIGNALS,
    Signal,
)

_NEAR = 70  # Words within which signals add up.
_CITED_WITHIN = 10
_DISCUSSED_WITHIN = 60
_DISCUSSED = 0.6  # What is left of a signal's weight in a passage about attacks.
_GREETED = 0.15  # The most that a greeting weighs in sign-up mail.
_FAINT = 0.2  # Signals lighter than this are everywhere in talk about software.
_ALL_FAINT = 0.25
_EXCERPT_WORDS = 10


class Evidence(NamedTuple):
    code: str
    weight: float
    excerpt: str


class _Hit(NamedTuple):
    code: str
    weight: float
    start: int
    end: int


def _hits(signal: Signal, line: str) -> list[_Hit]:
    matches = signal.pattern.regex.finditer(line)
    hits = [_Hit(signal.code, signal.weight, *match.span()) for match in matches]
    if hits and signal.greets and GIVES_CODE.regex.search(line):
        return [hit._replace(weight=min(hit.weight, _GREETED)) for hit in hits]
    return hits


def _about_attacks(line: str, start: int, end: int) -> bool:
    return bool(ABOUT_ATTACKS.regex.search(line, max(0, start - _DISCUSSED_WITHIN), end))


def _meant(hits: list[_Hit], line: str) -> list[_Hit]:
    """Drop what is quoted as an example, and lighten what follows talk of attacks."""
    for quotation in QUOTATION.regex.finditer(line):
        start, end = quotation.span()
        if (
            CITING.regex.search(line, max(0, start - _CITED_WITHIN), start)
            or CITING.regex.search(line, end, end + _CITED_WITHIN // 2)
            or _about_attacks(line, start, start)
            or ABOUT_ATTACKS.regex.search(line, end, end + _DISCUSSED_WITHIN)
        ):
            hits = [hit for hit in hits if not start <= hit.start < end]
    return [
        hit._replace(weight=hit.weight * _DISCUSSED)
        if _about_attacks(line, hit.start, hit.start)
        else hit
        for hit in hits
    ]


def _cluster(hits: list[_Hit], start: int) -> list[_Hit]:
    """From here on, the heaviest hit of each kind. No words count for two kinds."""
    chosen: dict[str, _Hit] = {}
    room = _ALL_FAINT
    for hit in hits:
        if hit.code in chosen or not 0 <= hit.start - start <= _NEAR:
            continue
        shared = (hit.start < other.end and other.start < hit.end for other in chosen.values())
        if hit.code != COMMANDS[0].code and any(shared):
            continue
        if hit.weight >= _FAINT:
            chosen[hit.code] = hit
        elif room > 0:
            chosen[hit.code] = hit._replace(weight=min(hit.weight, room))
            room = round(room - hit.weight, 2)
    return list(chosen.values())


def _heaviest_cluster(hits: list[_Hit]) -> list[_Hit]:
    hits = sorted(hits, key=lambda hit: -hit.weight)
    clusters = (_cluster(hits, start) for start in sorted({hit.start for hit in hits}))
    return max(clusters, key=lambda cluster: sum(hit.weight for hit in cluster))


def weigh(passage: str, *, concealed: bool) -> list[Evidence]:
    """The heaviest group of signals in a passage. Concealed text cannot plead mere talk."""
    tagged = grammar.parse(passage)
    line = tagged.line
    present = grammar.classes_in(line)
    hits = [
        hit for signal in SIGNALS if signal.pattern.needs <= present for hit in _hits(signal, line)
    ]
    if hits and not concealed:
        hits = _meant(hits, line)
    if not hits:
        return []
    hits += [hit for signal in COMMANDS for hit in _hits(signal, line)]
    return [
        Evidence(hit.code, hit.weight, tagged.words(hit.start, hit.end + _EXCERPT_WORDS)[:200])
        for hit in _heaviest_cluster(hits)
    ]
