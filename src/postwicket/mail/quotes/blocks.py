"""Finds where a block of quoted lines starts and ends."""

import re

from postwicket.mail.quotes.attributions import MAX_LINE
from postwicket.mail.quotes.marks import Kind, Mark, find_mark

_PREFIX = re.compile(r"[> \t]*")
# Used in place of ">", and trusted only under an attribution. "AB>" has the writer's initials.
_OTHER_PREFIX = re.compile(r" {0,4}\||[:)}#%] |&gt;|＞|[A-ZА-Я]{1,4}>")
_INDENT = re.compile(r"(?: {4}|\t)(?=\S)")
_MAX_CONTEXT_LINES = 12


def is_quoted(lines: list[str], index: int) -> bool:
    line = lines[index].lstrip()
    if line[:1] != ">":
        return False
    if line.startswith(">>> ") and line.rstrip().endswith(" >>>"):  # GroupWise's attribution.
        return False
    above = lines[index - 1] if index else ""
    if above.lstrip()[:1] == ">":
        return True
    # The bracket that closes the address of a wrapped attribution.
    if "@" in above and above.count("<") > above.count(">") and line.rstrip().endswith(":"):
        return False
    # A comparison such as ">50 users", a face, or a line that an mbox escaped (RFC 4155).
    alone = index + 1 == len(lines) or lines[index + 1][:1] != ">"
    return not (alone and re.match(r">(?:[\d=$€£_.:<]|From )", line))


def quoted_mark(lines: list[str], index: int) -> Mark | None:
    """The mark at the top of a quote, where Apple Mail and others put it."""
    top: list[str] = []
    for line in lines[index : index + 12]:
        if line.lstrip()[:1] != ">":
            break
        top.append(_PREFIX.sub("", line[:MAX_LINE], count=1))
    first = next((at for at, line in enumerate(top) if line.strip("-_ ")), len(top))
    for at in range(first, min(first + 3, len(top))):
        if any(sign in top[at] for sign in (":", "：", "--", "@")):
            mark = find_mark(top, at, first)
            if mark and mark.start == first and not mark.before:
                return mark._replace(start=index, end=index)
    return None


def quote_end(lines: list[str], start: int, mark: Mark | None) -> int:
    """The line after the quote that begins at `start`, or `start` if none does."""
    if start == len(lines):
        return start
    if is_quoted(lines, start):
        return _marked_end(lines, start, ">")
    if mark and mark.kind in (Kind.ATTRIBUTION, Kind.LIKELY_ATTRIBUTION):
        if other := _OTHER_PREFIX.match(lines[start]):
            return _marked_end(lines, start, other[0].strip())
        if mark.kind is Kind.ATTRIBUTION and (indent := _INDENT.match(lines[start])):
            return _indented_end(lines, start, indent[0])
    return start


def _marked_end(lines: list[str], start: int, prefix: str) -> int:
    end = start + 1
    for index in range(end, len(lines)):
        line = lines[index]
        if line.startswith(prefix) or (line := line.lstrip()).startswith(prefix):
            end = index + 1
        elif line and not (index == end and _was_wrapped(lines, index, prefix)):
            break
    return end


def _indented_end(lines: list[str], start: int, indent: str) -> int:
    """Indentation marks a quote only if it is even, and a blank line parts it from the rest."""
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if line.strip() and not line.startswith(indent):
            return start if lines[index - 1].strip() or line[0].isspace() else index
    return len(lines)


def _was_wrapped(lines: list[str], index: int, prefix: str) -> bool:
    """Whether an unmarked line inside a quote is the end of the quoted line above it."""
    above, line = lines[index - 1].rstrip(), lines[index].strip()
    if index + 1 == len(lines) or not lines[index + 1].startswith(prefix):
        return False
    if line[0].isupper() or above.endswith(("?", "!", ".", ":", "？", "。")):
        return False
    return len(above) <= 80 and len(above) + len(line.split(maxsplit=1)[0]) >= 72


def has_unmarked_lines(quote: list[str]) -> bool:
    return bool(quote) and quote[0][:1] == ">" and any(line[:1].isalnum() for line in quote)


def last_paragraph(quote: list[str]) -> list[str]:
    """The end of a quote, which is what the answer under it speaks to."""
    blank = [not line.strip("> \t|") for line in quote]
    end = len(quote)
    while end and blank[end - 1]:
        end -= 1
    start = end
    while start and not blank[start - 1] and end - start < _MAX_CONTEXT_LINES:
        start -= 1
    return quote[start:end]
