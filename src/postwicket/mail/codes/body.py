"""A text made ready for weighing: its links set aside, its words and sentences located."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from postwicket.mail.codes.urls import LINK, take_urls
from postwicket.mail.codes.words import Word, lexicon, plain
from postwicket.mail.records import Link

MAX_SOURCE = 60_000  # Tracked URLs can be most of a text, so this is well above MAX_PROSE.
MAX_PROSE = 8_000
MAX_LINKS = 80
MAX_WORDS = 600  # Listed ones.

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
# A line that goes on in lower case was only wrapped, and "No. 5" is one sentence.
_SENTENCE_END = re.compile(
    r"[.!?؟。।۔\n](?:(?<=[。।۔!?])|(?<=\n)(?![a-zà-ÿа-я])|(?<!\n)(?=\s)(?! \d))"
)
NUMBER = re.compile(r"\d{4}")
_ONLY_MARKS = re.compile(r"[\W_]*")


class Body:
    """The start of a text. Offsets refer to `text`, where each URL is one LINK character."""

    def __init__(self, source: str, links: Sequence[Link] = (), brand: str = "") -> None:
        self.links = links[:MAX_LINKS]
        text, self.urls = take_urls(_cut(source, MAX_SOURCE), {link.url for link in self.links})
        text = _cut(plain(_cut(text, MAX_PROSE)), MAX_PROSE)
        self.text = _ADDRESS.sub("@", text) if "@" in text else text
        self.words = _without_inner_words(lexicon("words").find(self.text)[:MAX_WORDS])
        if 2 < len(brand) < 60 and brand in self.text:
            self.words = [word for word in self.words if not self._is_in_brand(word, brand)]
        self.kinds = {word.kind for word in self.words}
        if not self.kinds.isdisjoint(("warning", "advice")):
            self.words = self._without_advice()
            self.kinds = {word.kind for word in self.words}
        self._starts = [word.start for word in self.words]

    def _is_in_brand(self, word: Word, brand: str) -> bool:
        """A firm called "Parcel Pal" does not make its every mail one about a parcel."""
        nearby = self.text[max(0, word.end - len(brand)) : word.start + len(brand)]
        return word.kind in ("trade", "handover", "technical") and brand in nearby

    def _without_advice(self) -> list[Word]:
        """A line like "we never ask for your login code" is at the foot of receipts too."""
        sentences = set()
        for word in self.words:
            if word.kind in ("warning", "advice"):
                start, end = self.sentence(word.start, word.end)
                if word.kind == "warning" or word.start == start:
                    sentences.add((start, end))
        idle = {
            i for span in sentences if not NUMBER.search(self.text, *span) for i in range(*span)
        }
        return [word for word in self.words if word.kind == "advice" or word.start not in idle]

    def words_in(self, start: int, end: int) -> list[Word]:
        return self.words[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def kinds_in(self, start: int, end: int) -> set[str]:
        return {word.kind for word in self.words_in(start, end)}

    @cached_property
    def _breaks(self) -> list[int]:
        return [0, *(end.end() for end in _SENTENCE_END.finditer(self.text)), len(self.text) + 1]

    def sentence(self, start: int, end: int) -> tuple[int, int]:
        """The bounds of the sentence that holds this span."""
        breaks = self._breaks
        return breaks[bisect_right(breaks, start) - 1], breaks[bisect_left(breaks, end)]

    def sentence_before(self, position: int) -> tuple[int, int]:
        """The bounds of the last sentence with words in it that ends by `position`."""
        for index in range(bisect_right(self._breaks, position) - 1, 0, -1):
            start, end = self._breaks[index - 1], self._breaks[index]
            if not self.is_blank(start, end) or position - start > 300:
                return start, end
        return 0, 0

    def line(self, start: int, end: int) -> tuple[int, int]:
        """The bounds of the line that holds this span."""
        stop = self.text.find("\n", end)
        return self.text.rfind("\n", 0, start) + 1, len(self.text) if stop < 0 else stop

    def is_blank(self, start: int, end: int) -> bool:
        return _ONLY_MARKS.fullmatch(self.text, start, end) is not None

    def is_alone(self, start: int, end: int) -> bool:
        """Whether this span has its line to itself, but for marks."""
        line_start, line_end = self.line(start, end)
        return self.is_blank(line_start, start) and self.is_blank(end, line_end)

    def is_quoted(self, position: int) -> bool:
        line = self.text.rfind("\n", 0, max(0, position)) + 1
        return self.text.startswith(">", line)

    def excerpt(self, start: int, end: int) -> str:
        """This span on one line, without its URLs."""
        text = self.text[start:end]
        if LINK in text:
            text = re.sub(r"[(<\[]?\0[)>\]]?|^[)>\]]", "", text)
        return " ".join(text.split())[:300]


class Found(NamedTuple):
    """A code or link that passed, and the words that vouch for it."""

    fresh: bool  # Not in a quote.
    margin: float  # Points above the least that would pass.
    value: str
    sentence: str
    kinds: set[str]

    def rank(self) -> tuple[bool, float]:
        return self.fresh, self.margin


def _without_inner_words(words: list[Word]) -> list[Word]:
    """Drop inner words: "been verified" asks nothing, "delivery address" is no account."""
    for outer, inner in (("notice", None), ("trade", "account")):
        if inside := {i for w in words if w.kind == outer for i in range(w.start, w.end)}:
            words = [
                w
                for w in words
                if w.start not in inside or w.kind == outer or inner not in (None, w.kind)
            ]
    return words


def _cut(text: str, limit: int) -> str:
    """The start of a text, ending at a space or line end so as to leave no half code or URL."""
    if len(text) <= limit:
        return text
    return text[: max(text.rfind(" ", 0, limit), text.rfind("\n", 0, limit), 0)]
