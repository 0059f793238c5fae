"""Recognises the lines with which clients introduce an earlier mail.

Every pattern here runs on a line or two of bounded length.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from postwicket.mail import quotes_words as words
from postwicket.mail.quotes_words import fold

MAX_LINE = 500

_URL = re.compile(r"[<(\[]?(?:mailto:|https?://|tel:)[^\s<>()]*+[>)\]]?")
_ADDRESS = re.compile(r"[\w'\"]@[\w-]")
_YEAR = re.compile(r"(?<!\d)(?:19|20|25|14)\d\d(?!\d)|[^\W\d_a-z]\d\d年|[۱١][۴٤]\d\d|[۲٢][۰٠]\d\d")
_NUMERIC_DATE = re.compile(r"(?<![\d.])\d{1,4}([-/.]) ?(?:\d\d?|[a-z]{3})\1 ?\d{1,4}(?!\d)")
_TIME = re.compile(r"(?<![\d.])\d\d?(?:[:：h]\d\d|\.\d\d(?![.\d])|[時时시点] ?\d)")
_ENDS_WITH_ADDRESS = re.compile(r"@[\w.-]++ ?[>)\]]*+\W{0,4}$")
_NAMES = re.compile(r"\"[^\"]*+\"|(?<!\S)[^\s@]*+@\S*+")
_SMALL_WORD = re.compile(r"(?<![\w'’-])[^\W\d_]{2,}")
_GLUED = re.compile(r"(?:On|Am|Le|El|Em|Op|Den|Il giorno|W dniu|Dne) (?:[^\d ]{2,12} ){0,2}\d")
_RUNS_ON = re.compile(r"> ?(?:[^\W\d]++ ?){1,3}[:：](?= *\S)")
_DECORATION = " \t-_=*—–─━~#<>[]:：.|"


class Kind(Enum):
    FORWARD = auto()
    HISTORY = auto()  # What follows is an earlier mail, whether or not its lines are marked.
    ATTRIBUTION = auto()  # "On <date>, <name> wrote:", beyond doubt.
    LIKELY_ATTRIBUTION = auto()  # Counts only when quoted lines follow.
    REPLY_ABOVE = auto()


class Mark(NamedTuple):
    kind: Kind
    start: int
    end: int  # The line after the mark.
    before: str = ""  # New text that shares the mark's first line.
    subject: str = ""  # Of the earlier mail, if the mark names it.


def find_mark(lines: list[str], index: int, floor: int) -> Mark | None:
    """The mark that takes in this line and starts no earlier than line `floor`."""
    line = lines[index].strip()
    head = line[:MAX_LINE]
    if kind := divider(head):
        block = _header_block(lines, next_text(lines, index + 1))
        return Mark(kind, index, index + 1, subject=block.subject if block else "")
    if block := _header_block(lines, index):
        return _with_heading(lines, block, floor)
    return _attribution(lines, index, floor)


def next_text(lines: list[str], index: int) -> int:
    """The first line from `index` on that is not blank, or the number of lines."""
    while index < len(lines) and not lines[index].strip():
        index += 1
    return index


def divider(line: str) -> Kind | None:
    """What a line such as "----- Original Message -----" announces."""
    ruled = line.startswith(("--", "==", "__", "—", "##", "**", "*-", "<<", "- -", "──", "[", "|"))
    if not ruled and (len(line) > 60 or not line.endswith((":", "：", "--"))):
        return None
    title = fold(line.lstrip(_DECORATION).partition("--")[0].strip(_DECORATION))
    if title in words.FORWARD or title.partition(" / ")[0] in words.FORWARD:
        return Kind.FORWARD
    if not ruled or not title:
        return None
    if " ".join(title.split()[:2]) in words.FORWARD or title.startswith("forwarded "):
        return Kind.FORWARD
    if title in words.ORIGINAL and (" " in title or line.startswith("--")):
        return Kind.HISTORY
    return Kind.REPLY_ABOVE if words.REPLY_ABOVE.spans(title) else None


def _field(line: str) -> tuple[str, str] | None:
    label, colon, value = line[:MAX_LINE].replace("：", ":").partition(":")
    if not colon or len(label) > 40 or value.startswith("//"):
        return None
    label = fold(label.strip(" \t*_\xa0"))
    if label not in words.LABELS and label.replace(" ", "") in words.LABELS:
        label = label.replace(" ", "")  # Chinese clients pad short labels.
    return label, value.strip(" \t*")


def _header_block(lines: list[str], start: int) -> Mark | None:
    """From, date, recipients and subject in any order. A travel plan has no address or subject."""
    first = _field(lines[start]) if start < len(lines) else None
    if not first or (first[0] not in words.LABELS and "@" not in first[1]):
        return None
    fields, end, skipped = [first], start + 1, 0
    for index in range(start + 1, min(start + 30, len(lines))):
        field = _field(lines[index])
        if field and (field[0] in words.LABELS or not skipped):
            fields.append(field)
            end, skipped = index + 1, 0
            if len(fields) == 9:
                break
        elif "@" in lines[index] and not skipped:  # A long list of recipients wraps.
            fields[-1] = fields[-1][0], f"{fields[-1][1]} {lines[index][:MAX_LINE]}"
        elif (skipped := skipped + 1) > 2:
            break
    if len(fields) < 3 and words.LABELS.get(first[0]) == "from":
        pieces = words.ANY_LABEL.split(fold(lines[start][:MAX_LINE]))  # Yahoo runs them together.
        if len(pieces) >= 9:
            fields = list(zip(pieces[1::2], pieces[2::2], strict=True))
    known = {words.LABELS.get(label): value for label, value in reversed(fields)}
    dated = _has_date(known.get("date", "").lower())
    addressed = bool(_ADDRESS.search(known.get("from", "") + " " + known.get("to", "")))
    if first[0] in words.LABELS and "from" in known:
        timed = dated and _TIME.search(known["date"])
        if (timed and addressed) or (
            "subject" in known and (dated or (addressed and "to" in known))
        ):
            return Mark(Kind.HISTORY, start, end, subject=known.get("subject", ""))
    # In a language that is not listed, the order of the values tells.
    if len(fields) >= 4 and "from" not in known and re.search(r"\S [<\[]\S+@", first[1]):
        sent = fields[1][1]
        if _has_date(sent) and _TIME.search(sent) and "@" not in sent:
            return Mark(Kind.HISTORY, start, end, subject=fields[-1][1])
    return None


def _with_heading(lines: list[str], block: Mark, floor: int) -> Mark:
    """Take in the title above a header block."""
    above = block.start - 1
    while above >= floor and not lines[above].strip():
        above -= 1
    if above < floor:
        return block
    line = lines[above].strip()[:MAX_LINE]
    title = fold(line.strip(_DECORATION))
    # Gmail frames its forwards with ten dashes and then nine, in every language.
    if title in words.FORWARD or re.fullmatch(r"-{10} [^-]+ -{9}", line):
        return block._replace(
            kind=Kind.HISTORY if title in words.ORIGINAL else Kind.FORWARD, start=above
        )
    if title in words.ORIGINAL or (line.startswith("--") and line.endswith("--")):
        return block._replace(start=above)
    return block


def _has_date(text: str) -> bool:
    return bool(_YEAR.search(text) or _NUMERIC_DATE.search(text))


def _opens(line: str) -> bool:
    """Whether the line starts as an attribution does: with a date, perhaps after "On Monday,"."""
    lead = re.split(r"\d", fold(line[:60]).lstrip(_DECORATION), maxsplit=1)
    if len(lead) == 1:
        return False
    before = lead[0].split()
    if len(before) <= 1:
        return True
    return len(before) <= 5 and (
        before[0] in words.OPENERS or " ".join(before[:2]) in words.OPENERS
    )


def _attribution(lines: list[str], index: int, floor: int) -> Mark | None:
    line = lines[index].strip()
    if not line.endswith((":", "：", "-", ">", "=", "*")) and "@" not in line:
        below = next_text(lines, index + 1)
        if below == len(lines) or lines[below][0] != ">":
            return None
    if (runs_on := _RUNS_ON.search(line, 0, MAX_LINE)) and words.WROTE.spans(runs_on[0]):
        line = line[: runs_on.end()]  # Yahoo starts the earlier mail on the same line.
    before, start = "", index
    glued = _GLUED.search(line, max(len(line) - MAX_LINE, 0))
    if (
        glued
        and glued.start()
        and not _opens(line)
        and _grade(line[glued.start() :]) is Kind.ATTRIBUTION
    ):
        before, line = line[: glued.start()], line[glued.start() :]
    elif len(line) > MAX_LINE:
        return None
    elif "@" in line or line.endswith((":", "：", "--")):
        start, line = _unwrap(lines, index, floor, line)
    kind = _grade(line)
    return Mark(kind, start, index + 1, before) if kind else None


def _unwrap(lines: list[str], index: int, floor: int, line: str) -> tuple[int, str]:
    """Join an attribution that the sender's client wrapped. Returns its first line and its text."""
    best = index, line
    joined = line
    for above in range(index - 1, max(index - 4, floor - 1), -1):
        earlier = lines[above].strip()
        if not earlier or len(earlier) > 200 or earlier.endswith(("!", "?", ":")):
            break
        if _opens(joined) and _has_date(joined) and not earlier.endswith(",") and len(earlier) < 45:
            break
        dated = _has_date(_NAMES.sub("", joined))
        cut_off = (
            earlier.count("<") > earlier.count(">")
            or joined.startswith(("<", "(", "["))
            or (not dated and any(start == 0 for start, _ in words.WROTE.spans(joined)))
            or (bool(_ADDRESS.search(earlier)) and bool(words.WROTE.spans(fold(earlier))))
        )
        joined = f"{earlier} {joined}"
        if cut_off or (
            not dated and _opens(earlier) and _has_date(earlier) and _runs_over(earlier)
        ):
            best = above, joined
    return best


def _runs_over(line: str) -> bool:
    return line.endswith(",") or bool(_TIME.search(line) or "@" in line) or len(line) > 55


def _grade(line: str) -> Kind | None:
    """How surely a line is an attribution, by its date, address, verb and colon."""
    line = line.replace("&lt;", "<").replace("&gt;", ">").strip()
    addressed = bool(_ADDRESS.search(line))
    framed = line.startswith(("--", "==", ">>>")) and line.endswith(("--", "==", ">>>"))
    line = _URL.sub("", line).strip(" *_")
    colon = framed or line.endswith((":", "："))
    if not (colon or addressed or _TIME.search(line)):
        return None
    bare = _NAMES.sub(" ", line)
    folded = fold(bare)
    verbs = words.WROTE.spans(folded)
    verb = bool(verbs or words.WROTE.spans(fold(line[-12:])))  # It may touch the address.
    dated, timed = _has_date(folded), bool(_TIME.search(folded))
    # Words in lower case are prose, apart from the verb and a few in the date.
    prose = sum(word.islower() for word in _SMALL_WORD.findall(bare))
    prose -= max((len(folded[start:end].split()) for start, end in verbs), default=0)
    if prose > 9:
        return None
    signed = bool(_ENDS_WITH_ADDRESS.search(line))
    opens = _opens(line)
    if dated and colon:
        tail = folded[verbs[-1][1] :] if verbs else ""
        narrates = bool(re.match(r" (?:to|that|the|this|back|in|me|us|about)\b", tail))
        exact = addressed or timed or _NUMERIC_DATE.search(folded) or " you wrote" in folded
        if verb and exact and not narrates and (opens or prose <= 5):
            return Kind.ATTRIBUTION
        if timed and signed and (prose <= 2 or (opens and prose <= 5)):
            return Kind.ATTRIBUTION
    if (
        verb
        and addressed
        and ((timed and dated and opens and prose <= 4) or (colon and prose <= 0))
    ):
        return Kind.ATTRIBUTION
    if colon and (
        (verb and (prose <= 1 or ((dated or timed) and opens) or (addressed and prose <= 4)))
        or (addressed and ((dated and (timed or opens)) or prose <= 1))
        or (dated and timed and (opens or prose <= 1))
    ):
        return Kind.LIKELY_ATTRIBUTION
    if dated and prose <= 3 and (signed or (verb and timed)) and (opens or timed):
        return Kind.LIKELY_ATTRIBUTION
    return None
