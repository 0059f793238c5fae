"""One pass in C that tells well-formed HTML, which is cheap to parse, from the rest.

In tame HTML no tag has a "<" or ">" inside it or many attributes, and nearly every formatting
element ends before the next block starts, so that the parser has nothing to reopen.
"""

from functools import cache
from typing import Any

import re2

_MAX_TAGS = 2_500  # Nested as deep as can be, this many still parse in a few milliseconds.

_SPACE = r"[\t\n\f\r ]"
_VALUE = r"""(?:"[^"<>]*"|'[^'<>]*'|[^\t\n\f\r "'<>][^\t\n\f\r <>]*)"""
_REST = rf"(?:{_SPACE}+[\w:.-]+(?:={_VALUE})?){{0,14}}{_SPACE}*/?>"
_FORMATTING = ("a", "b", "i", "u", "em", "strong", "font")
_OTHERS = (
    r"t(?:able|[rdh]|body|head|foot|itle)|div|p|span|img|[bh]r|h[1-6]|[uo]l|li|center|su[bp]|pre"
    r"|blockquote|head|meta|link|style|xml|noscript|col|colgroup|section|header|footer|\w+:\w+"
)


@cache
def _patterns() -> tuple[Any, Any]:
    inline = rf"[^<]|<(?:span|img|br){_REST}|</span>"
    inner = "|".join(f"<{name}{_REST}[^<]*</{name}>" for name in _FORMATTING[1:])
    closed = "|".join(
        f"<{name}{_REST}(?:{inline}{f'|{inner}' if name == 'a' else ''})*</{name}>"
        for name in _FORMATTING
    )
    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    options.longest_match, options.log_errors = True, False
    run = rf"(?:[^<]|<!|</[\w:]+>|<(?:{_OTHERS}){_REST}|{closed})*"
    return re2.compile(run.encode(), options), re2.compile(rf"<\w+{_REST}".encode(), options)


def is_tame(html: str, tags: int) -> bool:
    """`tags` is the number of "<" signs."""
    if tags > _MAX_TAGS:
        return False
    run, tag = _patterns()
    data, position = html.encode("latin-1", "replace"), 0
    # Any other tag, such as <body> or a link around a table, may be copied once for each later one.
    for _ in range(3 + 6_000 // (tags + 100)):
        position = run.match(data, position).end()
        if position == len(data):
            return True
        if not (other := tag.match(data, position)):
            break
        position = other.end()
    return False
