"""One quick pass that finds the few passages worth reading closely."""

from collections.abc import Iterator
from enum import Enum
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from postwicket.mail.screen.disguises import DISGUISES, Disguise
from postwicket.mail.screen.folding import ABBREVIATIONS, searchable
from postwicket.mail.screen.lexicon import UNSPACED, listing

# Text is sifted in blocks, and a block with a find again in passages. Neighbours overlap by more
# than the reach of the signals, so that no order is cut in two.
_SIZES = (64_000, 3_000)
_OVERLAP = 700


class _Mark(Enum):
    ANCHOR = "anchor"
    HINT = "hint"


def _folded(terms: list[str]) -> list[bytes]:
    return searchable(" 9292 ".join(terms)).split(b" 9292 ")


def _patterns(mark: str) -> Iterator[bytes]:
    terms = listing().marked[mark]
    for term, folded in zip(terms, _folded(terms), strict=True):
        if UNSPACED.match(term):
            yield folded
        elif "*" in term:
            yield b" " + max(folded.rstrip().split(b"  "), key=len)  # Between open endings.
        else:
            yield b" " + folded + b" "


def _anchors() -> Iterator[bytes]:
    yield from _patterns("anchor")
    yield from (b" " + abbreviation + b" " for abbreviation in _folded(list(ABBREVIATIONS)))
    # "AI" straight before Thai, kana, Han or Hangul, by the first byte of these in UTF-8.
    yield from (b"ai" + bytes([lead]) for lead in range(0xE0, 0xEE))
    yield from _folded(listing().terms["telltale"])  # Even inside a longer word.


@cache
def _automaton() -> tuple[BytesAhoCorasick, list[Disguise | _Mark]]:
    patterns: dict[bytes, Disguise | _Mark] = {}
    for disguise in DISGUISES:
        forms = [form for word in listing().terms["telltale"] for form in disguise.wear(word)]
        patterns.update(dict.fromkeys(_folded(forms), disguise))
    patterns.update(dict.fromkeys(_patterns("hint"), _Mark.HINT))
    patterns.update(dict.fromkeys(_anchors(), _Mark.ANCHOR))
    automaton = BytesAhoCorasick(patterns, implementation=Implementation.DFA)
    return automaton, list(patterns.values())


@cache
def _deeds() -> BytesAhoCorasick:
    # Nearly every mail has "email" as a noun. As a verb it is among the telltales.
    nouns = {b" email ", b" e mail ", b" mail "}
    return BytesAhoCorasick(set(_patterns("deed")) - nouns, implementation=Implementation.DFA)


def _sift(piece: str) -> list[Disguise | None]:
    """The disguises under which a piece is worth reading; None stands for no disguise."""
    automaton, meanings = _automaton()
    folded = searchable(f" {piece} ")
    finds = automaton.find_matches_as_indexes(folded, overlapping=True)
    if not finds:
        return []
    found = {meanings[pattern] for pattern, _, _ in finds}
    undisguised = _Mark.ANCHOR in found or (
        _Mark.HINT in found and bool(_deeds().find_matches_as_indexes(folded))
    )
    return [None] * undisguised + [disguise for disguise in DISGUISES if disguise in found]


def pieces(text: str, size: int = _SIZES[-1]) -> Iterator[str]:
    """The whole text, in overlapping pieces."""
    for start in range(0, max(1, len(text) - _OVERLAP), size - _OVERLAP):
        yield text[start : start + size]


def passages(text: str, sizes: tuple[int, ...] = _SIZES) -> Iterator[tuple[str, Disguise | None]]:
    """Yield each passage that has an anchor word, with the disguise that the word is in."""
    for piece in pieces(text, sizes[0]):
        disguises = _sift(piece)
        if disguises and len(piece) > sizes[-1]:
            yield from passages(piece, sizes[1:])
        else:
            yield from ((piece, disguise) for disguise in disguises)
