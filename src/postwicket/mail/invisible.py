"""Removes the characters that a reader cannot see but a program would read."""

import re

_PLAIN_BYTES = bytes([9, 10, *range(32, 127)])
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u06d3]")
# The flags of England, Scotland and Wales are the only tag sequences in use (UTS #51, annex C).
_FLAGS = {
    "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
}
_JOINERS = {"\u200b", "\u200c", "\u200d", "\ufe0f\u200d", "\u180b", "\u180c", "\u180d", "\u180e"}


def without_invisible(text: str) -> str:
    """The text less invisible characters, apart from single ones that a script or emoji needs."""
    unusual = text.encode().translate(None, _PLAIN_BYTES).decode()  # Far quicker than a search.
    if not _INVISIBLE.search(unusual):
        return text
    right_to_left = bool(_RIGHT_TO_LEFT.search(unusual))

    def needed(match: re.Match[str]) -> str:
        run, before = match[0], text[match.start() - 1 : match.start()]
        if run in _JOINERS:
            keep = "\u0590" <= before < "\u1e00" or (before > "\u2190" and run[-1] == "\u200d")
        elif run in ("\ufe0e", "\ufe0f"):
            keep = before > "\xa8" or text.startswith("\u20e3", match.end())
        elif run in ("\u200e", "\u200f"):
            keep = right_to_left
        elif len(run) == 1 and "\U000e0100" <= run <= "\U000e011f":  # A variant of an ideograph.
            keep = "\u3400" <= before <= "\u9fff"
        else:
            keep = run in _FLAGS and before == "\U0001f3f4"
        return run if keep else ""

    return _INVISIBLE.sub(needed, text)
