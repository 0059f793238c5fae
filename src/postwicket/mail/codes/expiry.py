"""Reads how long a mail says that its code or link lasts."""

import re

from postwicket.mail.codes.body import Body

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_SPELLED = {
    "a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7,
    "ten": 10, "twelve": 12, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60,
    "half an": 0.5, "twenty-four": 24, "forty-five": 45, "forty-eight": 48,
}  # fmt: skip
# Not the end of a clock time such as "14:30" or "14時30分".
_AMOUNT = re.compile(
    rf"(?:(?<![\d:.,時时点시])(?<!시 )(\d{{1,4}})\)?|\b({'|'.join(_SPELLED)}))(?:[\s-]| de )?\Z",
    re.I,
)


def find_expiry(body: Body) -> int | None:
    """The first duration, in seconds, in a sentence that speaks of expiry."""
    for word in body.words:
        if word.kind not in _SECONDS:
            continue
        amount = _AMOUNT.search(body.text, max(0, word.start - 14), word.start)
        if amount and "expiry" in body.kinds_in(*body.sentence(word.start, word.end)):
            count = int(amount[1]) if amount[1] else _SPELLED.get(amount[2].lower(), 0)
            return int(count * _SECONDS[word.kind]) or None
    return None
