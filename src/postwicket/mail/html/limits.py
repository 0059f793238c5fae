"""Cuts HTML short before the point where parsing it would stop being linear.

The tree builder of the HTML standard (§13.2.6) searches the open elements at each tag, compares
each attribute with the earlier ones, and reopens every unclosed <b> or <font> in each new
paragraph. This follows it roughly, and when in doubt counts an element as still open.
"""

import re
from operator import itemgetter

from postwicket.mail.html.tame import is_tame

MAX_DEPTH = 512  # Where Chromium stops nesting.
MAX_TAGS = 1_000_000
MAX_ATTRIBUTES = 200
_FEW_TAGS, _FEW_CHARACTERS = 200, 8_000  # Below both, even the worst HTML is cheap enough.
_TAME_CHARACTERS = 200_000
_REACH = 32  # How many open elements an end tag may close at once.

_ATTRIBUTE = r"""[\t\n\f\r /]*+[^\t\n\f\r />][^\t\n\f\r />=]*+
    (?:[\t\n\f\r ]*+=[\t\n\f\r ]*+(?:"[^"]*+"?|'[^']*+'?|[^\t\n\f\r >]*+))?+"""
_TOKEN = re.compile(
    rf"""<(?:(/?)([a-zA-Z][^\t\n\f\r />]*+)(?:{_ATTRIBUTE}){{0,{MAX_ATTRIBUTES}}}+[\t\n\f\r /]*+(>?)
    |!--(?:-?>|.*?(?:--!?>|\Z))|[!?/][^>]*+)""",
    re.S | re.X,
)
_ANY_ATTRIBUTE = re.compile(_ATTRIBUTE, re.X)
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}[\t\n\f\r />]", re.I | re.A)
    for name in ("style", "script", "title", "textarea", "xmp", "iframe", "noembed", "noframes")
}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}
_FORMATTING = {"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike"}
_FORMATTING |= {"strong", "tt", "u"}
_TABLE = {"table", "tbody", "thead", "tfoot", "tr", "td", "th"}
_BARRIERS = {"table", "td", "th", "caption", "object", "applet", "marquee", "template", "select"}
_BARRIERS |= {"svg", "math", "button"}
_BLOCKS = _TABLE | {"div", "ul", "ol", "dl", "blockquote", "center", "pre", "svg", "select"}
_CROSS_PARAGRAPHS = _FORMATTING | {"li", "dd", "dt"}
_LEAVES_OPEN = {"br", "img"}  # These end no element, so they cause nothing to be reopened.
_SELF_ENDING = {"p", "li", "option", "a"}


_COST = itemgetter(2)


class TooComplex(Exception):
    """Reading on would cost far more than the size of the HTML warrants."""


class _OpenElements:
    def __init__(self) -> None:
        self.stack: list[tuple[str, int]] = []  # With how much of `formatting` is out of its reach.
        # What would be reopened: each name, its tag, and the cost of a copy.
        self.formatting: list[tuple[str, str, int]] = []
        self.searches = 0  # Those that came to the end of their reach.

    def start(self, name: str, tag: str) -> None:
        if name in ("td", "th", "tr"):
            self._close(name, crosses=True)
        elif name in ("dd", "dt"):
            self.end("dd")
            self.end("dt")
        elif name in _SELF_ENDING:
            self.end(name)
        if name in _BARRIERS:
            self.stack.append((name, len(self.formatting)))
            return
        self.stack.append((name, self.stack[-1][1] if self.stack else 0))
        if name in _FORMATTING:
            entry = name, tag, 2 + len(_ANY_ATTRIBUTE.findall(tag)) + len(tag) // 100
            if self.formatting.count(entry) < 3:
                self.formatting.append(entry)

    def end(self, name: str) -> None:
        if name in _FORMATTING:
            floor = self.stack[-1][1] if self.stack else 0
            for index in range(len(self.formatting) - 1, floor - 1, -1):
                if self.formatting[index][0] == name:
                    del self.formatting[index]
                    break
        self._close(name, crosses=name in _BLOCKS)

    def _close(self, name: str, crosses: bool) -> None:
        """Close the nearest `name`. Only one that `crosses` may close other blocks on the way."""
        stack = self.stack
        for index in range(len(stack) - 1, max(len(stack) - _REACH, 0) - 1, -1):
            other = stack[index][0]
            if other == name:
                if name in _TABLE and self.formatting:
                    cells = (floor for inner, floor in stack[index:] if inner in ("td", "th"))
                    del self.formatting[next(cells, len(self.formatting)) :]
                del stack[index : index + 1 if name in _FORMATTING else None]
                return
            inline = other in _FORMATTING or other in ("span", "o:p")
            if not (crosses or inline or (other in ("p", "div") and name in _CROSS_PARAGRAPHS)):
                return
            if other in ("table", "template") or (other in _BARRIERS and name not in _TABLE):
                return
        self.searches += len(stack) >= _REACH


def within_limits(html: str, tags: int) -> str:
    """The longest start of `html`, which has `tags` "<" signs, that is within the limits."""
    if tags <= _FEW_TAGS and len(html) <= _FEW_CHARACTERS:
        return html
    if len(html) <= _TAME_CHARACTERS and is_tame(html, tags):
        return html
    elements = _OpenElements()
    stack, formatting = elements.stack, elements.formatting
    foreign = False  # After <svg> or <math>, tags may be read by other rules.
    position, allowance = 0, 100_000 + len(html)  # Of elements and attributes to copy.
    for _ in range(MAX_TAGS):
        if not (token := _TOKEN.search(html, position)):
            return html
        position = token.end()
        closes, name, end = token.groups()
        if not name:
            if foreign and token[0].startswith("<![CDATA[") and not token[0].endswith("]]"):
                break
            continue
        name = name.lower()
        if closes:
            if stack and stack[-1][0] == name and not formatting:
                stack.pop()
            else:
                elements.end(name)
        elif name in _RAW_TEXT_ENDS:
            stop = _RAW_TEXT_ENDS[name].search(html, position)
            text = html[position : stop.start() if stop else None]
            nested = name == "script" and "<!--" in text and "<script" in text.lower()
            if nested or (foreign and "<" in text):
                break  # Whether that is text or markup depends on more than is followed here.
            position += len(text)
            if foreign:
                elements.start(name, "")
        elif name not in _VOID or (foreign and name not in ("br", "hr", "img", "meta")):
            foreign = foreign or name in ("svg", "math")
            elements.start(name, token[0])
            if name in ("html", "body"):  # A second one's attributes are merged into the first's.
                allowance -= 10 * len(token[0])
        if formatting and name not in _LEAVES_OPEN:
            allowance -= sum(map(_COST, formatting))
        if not end or len(stack) > MAX_DEPTH or allowance < 50 * elements.searches:
            break
    return html[: token.start()] if token else html
