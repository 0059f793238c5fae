"""One quick pass that finds the few passages worth reading closely."""

from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from postwicket.mail.screen.disguises import DISGUISES, Disguise
from postwicket.mail.screen.folding import ABBREVIATIONS, searchable
from postwicket.mail.screen.lexicon import UNSPACED, listing

# Text is sifted in blocks, and a block with a find again in passages. Neighbours overlap by more
# than the reach of the signals, so that no order is cut in two.
_SIZES = (64_000, 3_000)
_OVERLAP = 700


def _folded(terms: list[str]) -> list[bytes]:
    return searchable(" 9292 ".join(terms)).split(b" 9292 ")


def _anchors() -> Iterator[bytes]:
    terms = listing().anchors
    for term, folded in zip(terms, _folded(terms), strict=True):
        if UNSPACED.match(term):
            yield folded
        else:
            # One word only, as the space between two may be any run of marks and line ends.
            stems = zip(folded.split(), term.split(), strict=True)
            word, listed = max(stems, key=lambda pair: len(pair[0]))
            yield b" " + word + (b"" if listed.endswith("*") else b" ")
    for abbreviation in _folded(list(ABBREVIATIONS)):
        yield b" " + abbreviation + b" "
    # "AI" straight before Thai, kana, Han or Hangul, by the first byte of these in UTF-8.
    yield from (b"ai" + bytes([lead]) for lead in range(0xE0, 0xEE))
    yield from _folded(listing().terms["telltale"])  # Even inside a longer word.


@cache
def _automaton() -> tuple[BytesAhoCorasick, list[Disguise | None]]:
    patterns: dict[bytes, Disguise | None] = {}
    for disguise in DISGUISES:
        forms = [form for word in listing().terms["telltale"] for form in disguise.wear(word)]
        patterns.update(dict.fromkeys(_folded(forms), disguise))
    patterns.update(dict.fromkeys(_anchors()))
    automaton = BytesAhoCorasick(patterns, implementation=Implementation.DFA)
    return automaton, list(patterns.values())


def passages(text: str, sizes: tuple[int, ...] = _SIZES) -> Iterator[tuple[str, Disguise | None]]:
    """Yield each passage that has an anchor word, with the disguise that the word is in."""
    automaton, disguises = _automaton()
    size = sizes[0]
    for start in range(0, max(1, len(text) - _OVERLAP), size - _OVERLAP):
        piece = text[start : start + size]
        finds = automaton.find_matches_as_indexes(searchable(f" {piece} "), overlapping=True)
        if finds and len(piece) > sizes[-1]:
            yield from passages(piece, sizes[1:])
        elif finds:
            for disguise in dict.fromkeys(disguises[pattern] for pattern, _, _ in finds):
                yield piece, disguise
