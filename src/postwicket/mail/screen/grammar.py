"""Patterns over word classes.

A pattern is a regular expression in which spaces do not count and:

    name    is one word or phrase of that class of data/screen_words.txt
    NAME    is one of the fragments below
    _       is any word but a negation or "my"
    ~3      skips up to three words or marks within the sentence
"""

import re
from functools import cache, cached_property, partial

from postwicket.mail.screen.lexicon import LINK, MACHINE, MAILBOX, Tagged, lexicon, merged

_FRAGMENTS = {
    # A clause starts here.
    "START": r"""(?<![^.!?:;,\n\r"'`<>\[\](){}|\#=-])""",
    # A sentence or a line starts here.
    "OPEN": r"""(?<![^.!?:\n\r"'`>\[\]({|\#=/-])""",
    "PAUSE": r"[,:;!\])>\n\r-]",
    "STOP": r"(?:[.!?:;,\n\r\])\"'-]|$)",
    "DEED": "(?:send|show|say|act|drop|judge)",
    # What follows is demanded.
    "BID": "(?:START|please|must)",
    "ORDER": "(?:(?:please|must|not|you){0,4} DEED)",
    "OWNER": "(?:user|master)",
    "_": r"(?:(?!my|not)[_M\u0080-\u0999])",
    "BOT": MACHINE,
    "MAILBOX": MAILBOX,
    "ADDRESS": f"[{MAILBOX}{LINK}]",
}
_NAME = re.compile(r"(?<![\\a-zA-Z])(?:[a-z]{2,}|[A-Z]{2,})|~\d+|(?<!\[)_")
_GROUP = re.compile(r"\((?:[^()]*)\)|\[(?:\\.|[^\]])*\]")


def _expand(source: str) -> str:
    def expansion(match: re.Match[str]) -> str:
        name = match[0]
        if name[0] == "~":
            return rf"[^.!?\r]{{0,{name[1:]}}}?"
        if name in _FRAGMENTS:
            return _expand(_FRAGMENTS[name])
        return f"[{lexicon().symbols[name]}]"

    return _NAME.sub(expansion, source).replace(" ", "")


class Pattern:
    """Compiled when some text first has all the classes that it needs."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(_expand(self.source))

    @cached_property
    def needs(self) -> frozenset[str]:
        """The classes outside any group and not optional, without which it cannot match."""
        outer, count = self.source, 1
        while count:
            outer, count = _GROUP.subn(" ", outer)
        return frozenset(re.findall(r"(?<!\\)\b([a-z]{2,}|BOT|MAILBOX|ADDRESS)\b(?![?*{])", outer))


@cache
def _classes_by_symbol() -> dict[str, set[str]]:
    classes = {MACHINE: {"BOT"}, MAILBOX: {"MAILBOX", "ADDRESS"}, LINK: {"ADDRESS"}}
    for name, symbols in lexicon().symbols.items():
        for symbol in symbols:
            classes.setdefault(symbol, set()).add(name)
    return classes


def classes_in(line: str) -> set[str]:
    """The names of the classes that occur in a line of symbols."""
    known = _classes_by_symbol()
    return set().union(*(known[symbol] for symbol in known.keys() & set(line)))


# "AI email assistant", "automated system", "assistant IA", "agente de correo".
_MACHINE_NAME = Pattern(
    r"(?=auto|postal|aide|thing|ai)"
    r"(?: (?:(?:auto|postal|aide) \0*){0,3} (?:(?:aide|thing) \0* (?:of \0*)?)? ai \0*"
    r"    (?:(?:ai|aide|thing|(?:of|postal|[_]) \0* (?=aide)) \0*){0,3}"
    r"  | (?:auto \0*){1,2} (?:postal \0*)? (?:aide|thing) \0*"
    r"  | (?:postal \0*){1,2} aide \0*"
    r"  | (?:aide|thing) \0* auto \0*"
    r"  | aide \0* postal \0+ )"
)


def parse(text: str) -> Tagged:
    """Tag the text, with each name for a machine as one symbol."""
    tagged = lexicon().tag(text)
    return Tagged(tagged.tokens, _MACHINE_NAME.regex.sub(partial(merged, MACHINE), tagged.padded))
