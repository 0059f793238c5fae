"""Cut HTML short before the point where parsing it would stop being linear.

The HTML standard's tree builder searches the open elements at each tag, compares each attribute
with the earlier ones, and reopens every unclosed <b> or <font> in each new paragraph.
"""

import re

MAX_DEPTH = 512  # Where Chromium stops nesting.
MAX_TAGS = 1_000_000
MAX_ATTRIBUTES = 200
MAX_REOPENED = 200_000
_FEW_TAGS, _FEW_CHARACTERS = 1000, 48_000  # Below both, even the worst HTML is quick.

_ATTRIBUTE = r"""[\t\n\f\r /]*+[^\t\n\f\r />][^\t\n\f\r />=]*+
    (?:[\t\n\f\r ]*+=[\t\n\f\r ]*+(?:"[^"]*+"?|'[^']*+'?|[^\t\n\f\r >]*+))?+"""
_TOKEN = re.compile(
    rf"""<(?:(/?)([a-z][^\t\n\f\r />]*+)(?:{_ATTRIBUTE}){{0,{MAX_ATTRIBUTES}}}+[\t\n\f\r /]*+(>?)
    |!--(?:-?>|.*?(?:--!?>|\Z))|[!?/][^>]*+)""",
    re.I | re.S | re.X | re.A,
)
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}
_FORMATTING = {"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike"}
_FORMATTING |= {"strong", "tt", "u"}
_SELF_ENDING = {"p", "li", "dd", "dt", "td", "th", "tr", "option"}
_TABLE = {"table", "tbody", "thead", "tfoot", "tr", "td", "th"}
_BARRIERS = {"table", "td", "th", "caption", "object", "applet", "marquee", "template", "select"}
_BLOCKS = _TABLE | {"div", "p", "li", "ul", "ol", "dl", "blockquote", "center", "pre"}


def within_limits(html: str, tags: int) -> str:
    """The longest start of `html`, which has `tags` "<" signs, that is within the limits."""
    if tags <= _FEW_TAGS and len(html) <= _FEW_CHARACTERS:
        return html
    stack: list[tuple[str, str]] = []
    unclosed: dict[str, str] = {}  # Formatting tags that the parser will reopen, with their names.
    reopened = 0
    for count, token in enumerate(_TOKEN.finditer(html)):
        closes, name, end = token.groups()
        if name and (name := name.lower()) not in _VOID:
            if not closes:
                if name in _SELF_ENDING:
                    _close(name, stack, unclosed, reach=4)
                stack.append((name, token[0] if name in _FORMATTING else ""))
            elif stack and stack[-1][0] == name:
                stack.pop()
            elif name in _BLOCKS or name in _FORMATTING:
                _close(name, stack, unclosed, reach=64)
            if unclosed and closes and name in ("td", "th"):
                unclosed.clear()
        reopened += len(unclosed)
        if end == "" or len(stack) > MAX_DEPTH or count > MAX_TAGS or reopened > MAX_REOPENED:
            return html[: token.start()]
    return html


def _close(name: str, stack: list[tuple[str, str]], unclosed: dict[str, str], reach: int) -> None:
    """End the nearest open `name`, unless the parser would ignore the attempt."""
    for index in range(len(stack) - 1, max(len(stack) - reach, 0) - 1, -1):
        other = stack[index][0]
        if other == name:
            if name in _FORMATTING:
                del stack[index]
                return
            if name not in _TABLE:
                unclosed.update((tag, inner) for inner, tag in stack[index:] if tag)
            del stack[index:]
            return
        if other == "table" or (other in _BARRIERS and name not in _TABLE):
            return
    if name in _FORMATTING and unclosed and next(reversed(unclosed.values())) == name:
        unclosed.popitem()
