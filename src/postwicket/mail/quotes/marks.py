"""Recognises the lines with which clients introduce an earlier mail."""

import re
from enum import Enum, auto
from typing import NamedTuple

from postwicket.mail.html.page import OUTLOOK_RULE
from postwicket.mail.quotes import words
from postwicket.mail.quotes.attributions import (
    ADDRESS,
    DECORATION,
    MAX_LINE,
    NUMERIC_DATE,
    TIME,
    Certainty,
    attribution_ending_at,
    has_date,
)
from postwicket.mail.quotes.words import fold

_RULES = ("--", "==", "__", "—", "##", "**", "*-", "<<", "- -", "──", "[", "|")
_GMAIL_FORWARD = re.compile(r"-{10} [^-]+ -{9}")  # The same frame in every language.
_NAME_AND_ADDRESS = re.compile(r"\S [<\[][^\s@]++@")


class Kind(Enum):
    FORWARD = auto()
    HISTORY = auto()  # What follows is an earlier mail, whether or not its lines are marked.
    ATTRIBUTION = auto()
    LIKELY_ATTRIBUTION = auto()  # Counts only when quoted lines follow.
    REPLY_ABOVE = auto()


class Mark(NamedTuple):
    kind: Kind
    start: int
    end: int  # The line after the mark.
    before: str = ""  # New text that shares the mark's first line.


def find_mark(lines: list[str], index: int, floor: int) -> Mark | None:
    """The mark that takes in this line and starts no earlier than line `floor`."""
    line = lines[index][:MAX_LINE].strip()
    if kind := _divider(line):
        mark = _with_details(lines, Mark(kind, index, index + 1))
        # On its own, "--- Original ---" may head the first of two versions of a text.
        return (
            None if mark.end == index + 1 and fold(line.strip(DECORATION)) == "original" else mark
        )
    if index + 1 < len(lines) and line.startswith(_RULES) and not line.strip(DECORATION):
        below = lines[index + 1]
        if len(below) < 60 and words.REPLY_ABOVE.spans(fold(below)):
            return Mark(Kind.REPLY_ABOVE, index, index + 2)
    if line.endswith(":") and len(line) > 25 and line.find(":") > 20:  # Too late for a label.
        return _attribution(lines, index, floor)
    if block := _header_block(lines, index) or _notes_block(lines, index, floor):
        return _with_title(lines, block, floor)
    return _attribution(lines, index, floor)


def next_text(lines: list[str], index: int) -> int:
    """The first line from `index` on that is not blank, or the number of lines."""
    while index < len(lines) and not lines[index].strip():
        index += 1
    return index


def _text_above(lines: list[str], index: int, floor: int) -> tuple[int, str]:
    for above in range(index - 1, max(floor, index - 5) - 1, -1):
        if line := lines[above][:MAX_LINE].strip():
            return above, line
    return index, ""


def _divider(line: str) -> Kind | None:
    """What a line such as "----- Original Message -----" announces."""
    ruled = line.startswith(_RULES)
    if not ruled and (len(line) > 60 or not line.endswith((":", "：", "--"))):
        return None
    title = fold(
        line.replace("&nbsp;", " ").lstrip(DECORATION).partition("--")[0].strip(DECORATION)
    )
    if title in words.FORWARD or title.partition(" / ")[0] in words.FORWARD:
        return Kind.FORWARD
    if not ruled or not title:
        return None
    if " ".join(title.split()[:2]) in words.FORWARD or title.startswith("forwarded "):
        return Kind.FORWARD
    if title in words.ORIGINAL:
        return Kind.HISTORY
    return Kind.REPLY_ABOVE if words.REPLY_ABOVE.spans(title) else None


def _with_details(lines: list[str], divider: Mark) -> Mark:
    """Take in the header block or the attribution under a divider."""
    first = next_text(lines, divider.end)
    if divider.kind is Kind.REPLY_ABOVE or first == len(lines):
        return divider
    if block := _header_block(lines, first):
        return divider._replace(end=block.end)
    for index in range(first, min(first + 2, len(lines))):
        if (mark := _attribution(lines, index, first)) and mark.start == first:
            return divider._replace(end=mark.end)
    return divider


def _with_title(lines: list[str], block: Mark, floor: int) -> Mark:
    """Take in the title above a header block."""
    above, line = _text_above(lines, block.start, floor)
    title = fold(line.strip(DECORATION))
    if title in words.ORIGINAL:
        return block._replace(start=above)
    if title in words.FORWARD or _GMAIL_FORWARD.fullmatch(line):
        return block._replace(kind=Kind.FORWARD, start=above)
    if not (line.startswith("--") and line.endswith("--")):
        return block
    # A title that is not listed may well say "forwarded". Outlook's never does, and has no spaces.
    unknown = title and "- " in line and "origin" not in title and not has_date(title)
    return block._replace(kind=Kind.FORWARD if unknown else block.kind, start=above)


def _attribution(lines: list[str], index: int, floor: int) -> Mark | None:
    line = lines[index].rstrip()
    if not line.endswith((":", "：", "-", ">", "=", "*")) and "@" not in line:
        below = next_text(lines, index + 1)
        if below == len(lines) or lines[below][0] != ">":
            return None
    certainty, start, before = attribution_ending_at(lines, index, floor)
    if not certainty:
        return None
    # Yandex puts the recipient and the subject first, each ending in a semicolon.
    while start > floor and lines[start - 1].endswith(";") and label_of(lines[start - 1]):
        start -= 1
    kind = Kind.ATTRIBUTION if certainty is Certainty.SURE else Kind.LIKELY_ATTRIBUTION
    return Mark(kind, start, index + 1, before)


def _field(line: str) -> tuple[str, str] | None:
    # Labels in a table's first column may have no colon.
    label, colon, value = line[:MAX_LINE].replace("：", ":").replace(" | ", ":", 1).partition(":")
    if not colon or len(label) > 40 or value.startswith("//"):
        return None
    label = fold(label.strip(" \t*_\xa0"))
    if label not in words.LABELS and label.replace(" ", "") in words.LABELS:
        label = label.replace(" ", "")  # Chinese clients pad short labels.
    return label, value.strip(" \t*:")


def label_of(line: str) -> str | None:
    """Which header a line shows: "from", "date", "to" or "subject"."""
    field = _field(line[:60] + ":")
    return words.LABELS.get(field[0]) if field else None


def _fields(lines: list[str], start: int) -> tuple[list[tuple[str, str]], int]:
    """The labelled values from a line on, and the line after the last."""
    fields: list[tuple[str, str]] = []
    end, skipped = start, 0
    for index in range(start, min(start + 40, len(lines))):
        field = _field(lines[index])
        if field and (field[0] in words.LABELS or not skipped):
            fields.append(field)
            end, skipped = index + 1, 0
            if len(fields) == 9:
                break
        elif fields and "@" in lines[index] and not skipped:  # A long list of recipients wraps.
            fields[-1] = fields[-1][0], f"{fields[-1][1]} {lines[index][:MAX_LINE]}"
        elif (skipped := skipped + 1) > 3:
            break
    if len(fields) < 3:
        pieces = words.ANY_LABEL.split(fold(lines[start][:MAX_LINE]))
        if len(pieces) >= 9:  # Yahoo and Samsung run the lines together.
            return list(zip(pieces[1::2], pieces[2::2], strict=True)), start + 1
    return fields, end


def _header_block(lines: list[str], start: int) -> Mark | None:
    """From, date, recipients and subject in any order. A travel plan has no address or subject."""
    if not (first := _field(lines[start])):
        return None
    leads = words.LABELS.get(first[0])
    ruled = not leads and _text_above(lines, start, 0)[1] == OUTLOOK_RULE
    if not (leads or ruled or _NAME_AND_ADDRESS.search(first[1])):
        return None
    fields, end = _fields(lines, start)
    known = {words.LABELS.get(label): value for label, value in reversed(fields)}
    if leads and "from" in known:
        sent = known.get("date", "").lower()
        addressed = ADDRESS.search(f"{known['from']} {known.get('to', '')}")
        if "subject" in known:
            # A memo or a draft has no time and no sender's address.
            raw = leads == "from" and "to" in known
            found = bool(TIME.search(sent) or (addressed and (raw or has_date(sent))))
        else:
            found = bool(addressed and has_date(sent) and TIME.search(sent))
        return Mark(Kind.HISTORY, start, end) if found else None
    # In a language that is not listed, Outlook's order of the values tells.
    if not leads and 4 <= len(fields) <= 6 and "from" not in known:
        sent = fields[1][1]
        if has_date(sent) and TIME.search(sent) and "@" not in sent:
            return Mark(Kind.HISTORY, start, end)
    return None


def _notes_block(lines: list[str], index: int, floor: int) -> Mark | None:
    """Lotus Notes gives the sender and the time without labels, then "To" and "Subject"."""
    line = lines[index].strip()
    if len(line) > 120 or not line[-1].isalnum() or not (date := NUMERIC_DATE.search(line)):
        return None
    labels = [label_of(later) for later in lines[index + 1 : index + 20] if later.strip()]
    if not TIME.search(line, date.end()) or "to" not in labels[:3] or "subject" not in labels:
        return None
    if "from" in labels[:3]:
        return None
    named_above = not date.start() and index > floor and 0 < len(lines[index - 1].strip()) < 80
    return Mark(Kind.HISTORY, index - named_above, index + 1)
