"""Recognises "On <date>, <name> wrote:" by its date, address and colon, and only then its words.

Every pattern here runs on text of bounded length.
"""

import re
from enum import IntEnum
from typing import NamedTuple

from postwicket.mail.quotes import words
from postwicket.mail.quotes.words import fold

MAX_LINE = 500
DECORATION = " \t-_=*—–─━~#<>[]:：.|"
# A pattern that starts with its digit or sign, and looks behind afterwards, is much the quicker.
ADDRESS = re.compile(r"@(?<=[\w'\"]@)[\w-]")
TIME = re.compile(r"\d(?<![\d.]\d)\d?(?:[:：h]\d\d|\.\d\d(?![.\d])|[時时시点] ?\d)")
NUMERIC_DATE = re.compile(r"\d(?<![\d.]\d)\d{0,3}([-/.]) ?(?:\d\d?|[a-z]{3})\1 ?\d{1,4}(?!\d)")

# Thai years start with 25, and Persian and Islamic ones with 14.
_YEAR = re.compile(r"\d(?:(?<!\d\d)\d(?<=19|20|25|14|[۱١][۴٤]|[۲٢२২][۰٠०০])\d\d(?!\d)|年)")
_DIGIT = re.compile(r"\d")
_URL = re.compile(r"[<(\[]?(?:mailto:|https?://)[^\s<>()]*+[>)\]]?")
_ENDS_WITH_ADDRESS = re.compile(r"@[\w.-]++ ?[>)\]]*+\W{0,4}$")
_QUOTED_NAME = re.compile(r'"[^"]*+"')
_ADDRESS_PART = re.compile(r"^.*@[\w.-]*")
_WORD = re.compile(r"(?<![\w'’-])[^\W\d_]{2,}")
_GLUED = re.compile(r"(?:On|Am|Le|El|Em|Op|Den|Il giorno|W dniu|Dne) (?:[^\d ]{2,12} ){0,2}\d")
_RUNS_ON = re.compile(r"> ?(?:[^\W\d]++ ?){1,3}[:：](?= *\S)")
_LOG_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")
_NARRATIVE = re.compile(r" (?:to|that|the|this|back|in|me|us|about)\b")


class Certainty(IntEnum):
    NONE = 0
    LIKELY = 1  # Counts only when quoted lines follow.
    SURE = 2


class Attribution(NamedTuple):
    certainty: Certainty
    start: int  # Its first line.
    before: str  # New text that shares that line.


def has_date(text: str) -> bool:
    return bool(_YEAR.search(text) or NUMERIC_DATE.search(text))


def attribution_ending_at(lines: list[str], index: int, floor: int) -> Attribution:
    """Looks no further up than line `floor`."""
    line = lines[index].strip()
    if (
        not line.endswith(":")
        and (runs_on := _RUNS_ON.search(line, 0, MAX_LINE))
        and words.WROTE.spans(runs_on[0])
    ):
        line = line[: runs_on.end()]  # Yahoo starts the earlier mail on the same line.
    start = index
    if len(line) <= MAX_LINE:
        start, line = _unwrap(lines, index, floor, line)
    if not _opens(line) and (glued := _GLUED.search(line, max(len(line) - MAX_LINE, 1))):
        before, rest = line[: glued.start()], line[glued.start() :]
        if _certainty(rest) is Certainty.SURE:
            return Attribution(Certainty.SURE, start, before)
    return Attribution(_certainty(line) if len(line) <= MAX_LINE else Certainty.NONE, start, "")


def _without_names(line: str) -> str:
    """The line less its addresses and quoted names, whose digits and words mean nothing."""
    pieces = _QUOTED_NAME.sub(" ", line).replace("<", " <").split()
    return " ".join([_ADDRESS_PART.sub(" ", piece) if "@" in piece else piece for piece in pieces])


def _opens(line: str) -> bool:
    """Whether the line starts as an attribution does: with a date, perhaps after "On Monday,"."""
    if not (digit := _DIGIT.search(line, 0, 60)):
        return False
    before = line[: digit.start()].lower().lstrip(DECORATION).split()
    if len(before) <= 1:
        return True
    return len(before) <= 4 and not words.OPENERS.isdisjoint((before[0], " ".join(before[:2])))


def _unwrap(lines: list[str], index: int, floor: int, line: str) -> tuple[int, str]:
    """Join an attribution that the sender's client wrapped. Returns its first line and its text."""
    best = index, line
    for above in range(index - 1, max(index - 4, floor - 1), -1):
        earlier = lines[above].strip()
        if not earlier or len(earlier) > 200 or earlier.endswith(("!", "?", ":")):
            break
        continues = _continues(earlier, line)
        line = f"{earlier} {line}"
        if continues:
            best = above, line
        elif has_date(best[1]):
            break
    return best


def _continues(earlier: str, line: str) -> bool:
    """Whether `line` is too little to be an attribution and `earlier` looks like its start."""
    if earlier.count("<") > earlier.count(">") or line.startswith(
        ("<", "(", "[mailto", ",", "news:")
    ):
        return True
    dated = has_date(_without_names(line))
    if "@" in earlier and "@" not in line and line.endswith((":", "：")):
        named = any(len(word) > 3 and word.istitle() for word in _WORD.findall(line))
        if not (dated and named and _opens(line)):
            return True
    if dated:
        return False
    if any(start == 0 for start, _ in words.WROTE.spans(line)):
        return True
    if not (_opens(earlier) or _GLUED.search(earlier)) or not has_date(earlier):
        return False
    return earlier.endswith(",") or len(earlier) > 55 or bool(TIME.search(earlier))


def _certainty(line: str) -> Certainty:
    line = line.replace("&lt;", "<").replace("&gt;", ">").strip()
    if " news:" in line:  # Outlook Express ends with the article's id instead of a colon.
        line = line.partition(" news:")[0].removesuffix(" in message") + ":"
    addressed = bool(ADDRESS.search(line))
    framed = line.startswith(("--", "==", ">>>")) and line.endswith(("--", "==", ">>>"))
    if "://" in line or "mailto:" in line:
        line = _URL.sub("", line)
    line = line.strip(" *_")
    colon = framed or line.endswith((":", "："))
    bare = _without_names(line)
    folded = fold(bare)
    dated, timed = has_date(folded), bool(TIME.search(folded))
    verbs = words.WROTE.spans(folded)
    if not (dated or (colon and (verbs or addressed))):
        return Certainty.NONE
    # Words in lower case are prose, apart from the verb and a few in the date.
    prose = sum([word.islower() for word in bare.split() if word[:2].isalpha() and len(word) > 1])
    prose -= max((len(folded[start:end].split()) for start, end in verbs), default=0)
    if verbs and _NARRATIVE.match(folded, verbs[-1][1]) and prose > 3:
        return Certainty.NONE
    opens = _opens(line)
    if colon and verbs and addressed and timed and opens and prose < 20:
        return Certainty.SURE
    if prose > 9:
        return Certainty.NONE
    pasted = line.startswith("[") or (not verbs and _LOG_STAMP.match(line))  # A chat or a log.
    if pasted or (not addressed and not words.PRONOUNS.isdisjoint(bare.split()[-2:-1])):
        return Certainty.LIKELY if colon else Certainty.NONE
    signed = bool(_ENDS_WITH_ADDRESS.search(line))
    exact = addressed or timed or NUMERIC_DATE.search(folded) or " you wrote" in folded
    if dated and colon and verbs and exact and (opens or prose <= 5):
        return Certainty.SURE
    if dated and colon and timed and (signed or (framed and addressed)):
        return Certainty.SURE if prose <= (5 if opens else 2) else Certainty.LIKELY
    if verbs and addressed and ((timed and opens and prose <= 4) or (colon and prose <= 0)):
        return Certainty.SURE
    if colon:
        likely = (
            (
                bool(verbs)
                and (
                    prose <= (3 if dated and verbs[0][0] == 0 else 1)
                    or opens
                    or (addressed and prose <= 4)
                )
            )
            or (addressed and ((dated and (timed or opens)) or prose <= 0))
            or (dated and timed and (opens or prose <= 0))
        )
    else:
        likely = prose <= 3 and (signed or (timed and bool(verbs))) and (opens or timed)
    return Certainty.LIKELY if likely else Certainty.NONE
