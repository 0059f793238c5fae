"""Character-by-character rewriting that is quick on mail, which is mostly ASCII."""

import re
import unicodedata
from collections.abc import Callable

ASCII = bytes(range(128))
# Drawn as nothing, though not of category Cf: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\uffa0\ufe00-\ufe0f\U000e0000-\U000e0fff]"
)
# There are tens of thousands of these, all visible and with one spelling.
_SYLLABLES = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3]+")
_FEW = 24  # Up to this many str.replace passes beat one str.translate.


def non_ascii(text: str) -> str:
    """The text less its ASCII characters, which is far quicker to get than a search of it all."""
    return text.encode(errors="replace").translate(None, ASCII).decode()


def beyond_ascii(text: str) -> set[str]:
    """The distinct characters of the text that are not ASCII, Han or Hangul."""
    if text.isascii():
        return set()
    return set(_SYLLABLES.sub("", non_ascii(text)))


def respell(text: str, rewrite: Callable[[str], str]) -> str:
    """Rewrite each character beyond ASCII. What `rewrite` returns must need no rewriting."""
    if text.isascii():
        return text
    changes = {char: new for char in beyond_ascii(text) if (new := rewrite(char)) != char}
    if len(changes) > _FEW:
        return text.translate(str.maketrans(changes))
    for char, new in changes.items():
        text = text.replace(char, new)
    return text


def visible(char: str) -> str:
    """The character, or "" if nothing is drawn for it."""
    return "" if unicodedata.category(char) == "Cf" or _BLANK.match(char) else char
