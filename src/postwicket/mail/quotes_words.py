"""The word lists of data/quotes.toml, ready for matching."""

import re
import tomllib
from collections.abc import Iterable
from importlib.resources import files

_DATA = tomllib.loads((files(__package__) / "data" / "quotes.toml").read_text("utf-8"))


def fold(text: str) -> str:
    """Text as the lists spell it: lower-case, with plain apostrophes and single spaces."""
    return " ".join(text.replace("İ", "i").replace("’", "'").lower().split())


def _listed(entries: str) -> frozenset[str]:
    return frozenset(fold(entry) for entry in entries.split("|"))


def _either(words: Iterable[str]) -> str:
    return "|".join(re.escape(word) for word in sorted(words, key=lambda word: (-len(word), word)))


def _whole(words: Iterable[str]) -> re.Pattern[str]:
    """Finds any of the words. Scripts that join their words have no boundary to ask for."""
    letter = "[a-zà-öø-ɏͰ-ԯ]"
    spaced = [word for word in words if word[0] < "\u0530"]
    joined = [word for word in words if word[0] >= "\u0530"]
    return re.compile(f"(?<!{letter})(?:{_either(spaced)})(?!{letter})|{_either(joined)}")


WROTE = _whole(_listed(_DATA["wrote"]))
OPENERS = _listed(_DATA["opener"])
FORWARD = _listed(_DATA["forward"])
ORIGINAL = _listed(_DATA["original"])
REPLY_ABOVE = _whole(_listed(_DATA["reply_above"]))
REPLY_PREFIXES = _listed(_DATA["reply_prefix"])
FORWARD_PREFIXES = _listed(_DATA["forward_prefix"])
POINTS_BELOW = _whole(_listed(_DATA["points_below"]))
FOR_INFORMATION = _listed(_DATA["for_information"])
LABELS = {label: kind for kind, labels in _DATA["labels"].items() for label in _listed(labels)}
ANY_LABEL = re.compile(f"({_either(LABELS)}) ?[:：]")
FOOTER_VERB = _whole(_listed(_DATA["footer"]["verbs"]))
FOOTER_PRODUCT = re.compile(_either(_listed(_DATA["footer"]["products"])))
FOOTER_WORDS = _listed(_DATA["footer"]["others"])
