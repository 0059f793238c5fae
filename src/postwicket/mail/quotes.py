"""The new text of a mail: what is left without history, attributions and footers.

Losing a person's words costs more than showing old ones, so every doubt ends in keeping.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from postwicket.mail import quotes_words as words
from postwicket.mail.invisible import without_invisible
from postwicket.mail.quotes_footers import without_footers
from postwicket.mail.quotes_marks import (
    MAX_LINE,
    QUOTE_PREFIX,
    Kind,
    Mark,
    divider,
    find_mark,
    next_text,
)
from postwicket.mail.quotes_words import fold
from postwicket.mail.records import HtmlText, Parsed

MAX_EXAMINED = 2000  # Lines that might be marks or start quotes. What follows them is kept.

_SUBJECT_PREFIX = re.compile(
    r"\s*(?:\[[^\]]{0,40}\]\s*){0,3}\[?([^\W\d][\w ]{0,14}?)(?:\[\d+\])? ?[:：]"
)
_PLACEHOLDER = re.compile(
    r"\bhtml\b|\bmime\b|browser|navigat|navegador|plain.text|text version", re.I
)
_MARKED = re.compile(r"[:：>@]|--|==|__|##|—|\*\*")
_DIRECTION_MARKS = re.compile("[\u200e\u200f]")


class _Role(Enum):
    NEW = auto()
    QUOTE = auto()
    ATTRIBUTED_QUOTE = auto()
    VERBATIM = auto()  # A forward, or history that may hold answers.


@dataclass(slots=True)
class _Run:
    role: _Role
    lines: list[str]


def new_text(mail: Parsed, page: HtmlText | None) -> str | None:
    """What the sender wrote or forwarded in this mail, or None if it has no text."""
    text = mail.text or ""
    if page and page.text and _html_is_better(mail, text, page):
        text = page.text
    text = without_invisible(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    runs = _split(text.split("\n"), mail)
    # A mail that is nothing but a quote or a footer is better shown than left empty.
    return "\n\n".join(_kept(runs, mail)).strip() or text.strip() or None


def _html_is_better(mail: Parsed, text: str, page: HtmlText) -> bool:
    if len(text) < 400:
        if not any(map(str.isalnum, text)) or text.strip() in ("null", "undefined", "None"):
            return True
        if _PLACEHOLDER.search(text) and text.strip()[:20] not in page.text:
            return True
    if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        return True
    # A text part made from the HTML by a program repeats what the HTML hides.
    if len(page.hidden) >= 20:
        shown, plain = " ".join(page.text.split()), " ".join(text.split())
        samples = page.hidden[:40], page.hidden[-40:]
        if any(sample in plain and sample not in shown for sample in samples):
            return True
    # Some clients mark the quote in the HTML alone.
    return _is_reply(mail) and "\n>" in page.text and "\n>" not in text


def _prefix(mail: Parsed) -> str:
    match = _SUBJECT_PREFIX.match((mail.subject or "")[:200])
    return fold(match[1]) if match else ""


def _is_reply(mail: Parsed) -> bool:
    return bool(mail.in_reply_to or mail.references) or _prefix(mail) in words.REPLY_PREFIXES


def _split(lines: list[str], mail: Parsed) -> list[_Run]:
    """Cut the lines into runs of new text and quotes, leaving out unmarked history."""
    runs: list[_Run] = []
    start = examined = 0  # `start` is the first line that is in no run yet.
    bare = [
        _DIRECTION_MARKS.sub("", line)
        if not line.isascii() and ("\u200f" in line or "\u200e" in line)
        else line
        for line in lines
    ]
    fenced = False
    for index, line in enumerate(bare):
        if index < start or not (
            ":" in line
            or ">" in line
            or "@" in line
            or "：" in line
            or line.lstrip()[:1] in _RULED
            or line[-1:] == "-"
        ):
            continue
        if line.startswith("```"):
            fenced = not fenced and any(
                later.startswith("```") for later in lines[index + 1 : index + 500]
            )
        if fenced:
            continue
        if (examined := examined + 1) > MAX_EXAMINED:
            break
        if _is_quoted(line) and not _ends_attribution(bare, index):
            mark = _quoted_mark(bare, index)
            below = index
        elif mark := find_mark(bare, index, start):
            below = next_text(bare, mark.end)
        else:
            continue
        end = _quote_end(bare, below, attributed=mark is not None)
        if mark and mark.kind is Kind.LIKELY_ATTRIBUTION and end == below:
            continue
        first = mark.start if mark else index
        runs.append(
            _Run(_Role.NEW, lines[start:first] + ([mark.before] if mark and mark.before else []))
        )
        start = first
        if mark and _is_passed_on(mark, mail, runs, bare, below):
            return [*runs, _Run(_Role.VERBATIM, lines[first:])]
        if end > below:
            runs.append(_Run(_Role.ATTRIBUTED_QUOTE if mark else _Role.QUOTE, lines[below:end]))
            start = end
        elif mark:
            written = [line for run in runs if run.role is _Role.NEW for line in run.lines]
            written = [line.strip() for line in without_footers(written, False) if line.strip()]
            if not written and mark.kind is Kind.REPLY_ABOVE:  # The ticket system's own mail.
                start = mark.end
            elif _history_matters(written, mark, mail):
                return [*runs, _Run(_Role.VERBATIM, lines[first:])]
            else:
                return [*runs, _Run(_Role.ATTRIBUTED_QUOTE, [])]
    return [*runs, _Run(_Role.NEW, lines[start:])]


_RULED = frozenset("-=_#—*`─<[")


def _is_quoted(line: str) -> bool:
    # ">From " is how an mbox escapes a line (RFC 4155), and ">5" or ">=" compares.
    line = line.lstrip(" \t") if line[:1] != ">" else line
    return line[:1] == ">" and not (line.startswith(">>> ") and line.rstrip().endswith(" >>>"))


def _ends_attribution(lines: list[str], index: int) -> bool:
    """Whether the ">" that starts this line closes an address that was wrapped."""
    above = lines[index - 1] if index else ""
    return (
        above.count("<") > above.count(">") and "@" in above and lines[index].rstrip().endswith(":")
    )


def _quoted_mark(lines: list[str], index: int) -> Mark | None:
    """The mark at the top of a quote, where Apple Mail and others put it."""
    top = [QUOTE_PREFIX.sub("", line[:MAX_LINE], count=1) for line in lines[index : index + 8]]
    first = next_text(top, 0)
    for at in range(first, min(first + 2, len(top))):
        if not _is_quoted(lines[index + at]):
            break
        mark = find_mark(top, at, first) if _MARKED.search(top[at]) else None
        if mark and mark.start == first:
            return mark._replace(start=index, end=index, before="")
        if at == first and not top[at].strip("-_ "):
            first += 1
    return None


def _quote_end(lines: list[str], start: int, attributed: bool) -> int:
    """The line after the quote that begins at `start`, or `start` if none does."""
    if start == len(lines):
        return start
    prefix = ">"
    if not _is_quoted(lines[start]):
        others = (p for p in ("|", ": ", "&gt;", "＞", "    ", "\t") if lines[start].startswith(p))
        if not attributed or not (prefix := next(others, "")):
            return start
    end = start + 1
    for index in range(end, len(lines)):
        line = lines[index]
        if line.startswith(prefix) or (prefix == ">" and _is_quoted(line)):
            end = index + 1
        elif line.strip() and not (index == end and _was_wrapped(lines, index)):
            # Indentation marks a quote only if it is even, and a blank line parts it from the rest.
            if prefix.isspace() and (
                index == end or line[0].isspace() or lines[start][len(prefix)].isspace()
            ):
                return start
            break
    return end


def _was_wrapped(lines: list[str], index: int) -> bool:
    """Whether an unmarked line inside a quote is the end of the quoted line above it."""
    above, line = lines[index - 1].rstrip(), lines[index].strip()
    if index + 1 == len(lines) or not _is_quoted(lines[index + 1]) or len(line) > 40:
        return False
    return len(above) + len(line.split()[0]) >= 70 and above[-1] not in ".?!:" and len(above) <= 80


def _is_passed_on(mark: Mark, mail: Parsed, runs: list[_Run], lines: list[str], below: int) -> bool:
    if mark.kind is Kind.FORWARD or _prefix(mail) in words.FORWARD_PREFIXES:
        return True
    return False


def _history_matters(written: list[str], mark: Mark, mail: Parsed) -> bool:
    """Whether an earlier mail without quote marks is passed on, or has answers in or below it."""
    if not written:
        return True
    if len(written) == 1 and len(written[0]) < 30 and written[0].endswith(","):  # A bare greeting.
        return mark.kind is Kind.ATTRIBUTION and bool(
            re.match(r"(?i)h[aeio]|dear|bonjour", written[0])
        )
    if mark.subject and mail.subject and not _is_reply(mail):
        if fold(mark.subject)[-15:] not in fold(mail.subject):  # Pasted from another thread.
            return True
    for index, line in enumerate(written[:8]):
        folded = fold(line[:MAX_LINE])
        if folded.strip(" .!,:-") in words.FOR_INFORMATION:
            return True
        # If a list or more prose follows, that is what "below" meant.
        if words.POINTS_BELOW.search(folded) and not any(
            len(later) > 60 or re.match(r"[-*•>]|\d\d?[.)] ", later)
            for later in written[index + 1 : index + 2]
        ):
            return True
    return False


def _kept(runs: list[_Run], mail: Parsed) -> list[str]:
    """New text, with the quotes that its answers need in order to make sense."""
    texts: list[tuple[_Role, str]] = []
    written = False
    for run in runs:
        lines = without_footers(run.lines, written) if run.role is _Role.NEW else run.lines
        text = "\n".join(lines).strip("\n").rstrip()
        if text or run.role is not _Role.NEW:
            texts.append((run.role, text))
            written = written or run.role is _Role.NEW
    quotes = sum(role in (_Role.QUOTE, _Role.ATTRIBUTED_QUOTE) for role, _ in texts)
    while texts and texts[-1][0] in (_Role.QUOTE, _Role.ATTRIBUTED_QUOTE):
        role, text = texts[-1]
        introduced = len(texts) > 1 and texts[-2][1].endswith((":", "："))
        if role is _Role.QUOTE and (
            introduced or (mail.html and not mail.text and mail.subject and not _is_reply(mail))
        ):
            break
        texts.pop()
    return [text for role, text in texts if role is not _Role.ATTRIBUTED_QUOTE or quotes > 1]
