"""Takes signatures, and the footers that programs add, off the end of what a person wrote."""

import re

from postwicket.mail.quotes import words
from postwicket.mail.quotes.words import fold

_MAX_SIGNATURE_LINES = 20
_MAX_FOOTER = 110  # Characters, without its links.
_FOOTER_REACH = 30  # How far above the end a footer may stand, over a name or a disclaimer.
_RULE = re.compile(r"[-_=*—–─━~][-_=*—–─━~ ]{2,}+|--|—|ᐧ")  # The dot is a tracker's image.
_LINK = re.compile(r"[<(\[]?https?://\S*")
_POSTSCRIPT = re.compile(r"\s*(?:P\.? ?P?\.? ?[SD]\b|p\.?s\b|追伸|추신|З\.?Ы)")
_LIST_ITEM = re.compile(r"(?:[-*•+]|\d\d?[.)]) ")
_CONTACT = re.compile(r"\w@\w|://|www\.|[+(]\d[\d ().-]{7}|\d{3}[ .-]\d{3,4}[ .-]?\d{3}")
_VOWEL_MARKS = re.compile("[\u064b-\u0652\u200e\u200f]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\ud7af]")
_NAMED_DEVICE = re.compile(r"Sent (?:from my|with|via|using)(?: [A-Z0-9][\w&®™.-]*+){1,4}")
_APOLOGY = re.compile(r"(?i)[,.;:(–—-] *(?:so )?(?:please )?(?:excuse|pardon|forgive)\b[^.]{0,40}$")


def without_footers(lines: list[str], follows_text: bool) -> list[str]:
    """The lines less their signature. `follows_text` says that new text came earlier."""
    lines = _trimmed(lines)
    first = max(len(lines) - 3 * _MAX_SIGNATURE_LINES, 0)
    for index, line in enumerate(lines[first:], first):
        if line and line[0] in "-_—" and (follows_text or any(lines[:index])):
            tail = lines[index + 1 :]
            if _is_signature(lines[index - 1] if index else "", line, tail):
                after = next((i for i, p in enumerate(tail) if _POSTSCRIPT.match(p)), len(tail))
                lines = _trimmed([*_trimmed(lines[:index]), "", *tail[after:]])
                break
    for index in range(len(lines) - 2, max(len(lines) - _FOOTER_REACH, 0), -1):
        line = lines[index]
        if not line or (len(line) > _MAX_FOOTER and "://" not in line):
            continue
        above, below = lines[index - 1].strip(), "".join(lines[index + 1 : index + 2]).strip()
        if not (above and (below or line[0].islower())):
            shown = (above or lines[max(index - 2, 0)]).rstrip().endswith(":")
            if not shown and is_footer(line):
                del lines[index : index + (1 if above or below else 2)]
    return lines


def _trimmed(lines: list[str]) -> list[str]:
    end, footers = len(lines), 0
    while end and footers < 100:
        line = lines[end - 1].strip()
        if line and not _RULE.fullmatch(line):
            above = lines[end - 2].strip() if end > 1 else ""
            footers += 1
            if above.endswith(":"):
                break
            if not is_footer(line):
                if not _is_wrapped_footer(above, line):
                    break
                end -= 1
        end -= 1
    lines = lines[:end]
    # Samsung's text part has no line breaks at all.
    if lines and (at := lines[-1].rfind("Sent from my ")) > 0:
        text, footer = lines[-1][:at], lines[-1][at:]
        if (text[-1].isalnum() or text[-1] in ".!?,") and is_footer(footer):
            lines[-1] = text
    return lines


def _is_wrapped_footer(above: str, line: str) -> bool:
    if line.startswith("<http") and " " not in line:
        return is_footer(above)
    if len(above) < 55 or len(line) > 30:
        return False
    return is_footer(f"{above} {line}") and not is_footer(above)


def _is_signature(above: str, delimiter: str, lines: list[str]) -> bool:
    lines = [line.strip() for line in lines if line.strip()]
    if len(lines) > _MAX_SIGNATURE_LINES:
        return False
    if delimiter in ("-- ", "--\xa0"):  # RFC 3676 §4.3.
        if len(lines) < 2:
            return True
        asks = _is_prose(lines[0]) and any(line.endswith("?") for line in lines)
        return not (asks or _LIST_ITEM.match(lines[0]) or lines[0].startswith("-- "))
    if not _RULE.fullmatch(delimiter.rstrip()):
        return False
    if len(lines) <= 8 and words.NOTICE.search(fold(" ".join(lines[:2])[:300])):
        return True
    # Editors drop the space, but people also part paragraphs and underline titles with two dashes.
    if delimiter.rstrip() != "--" or len(lines) > 10 or any(map(_is_prose, lines[:3])):
        return False
    underlines = above[-1:].isalnum() or above.endswith(":")
    if any(_CONTACT.search(line[:200]) for line in lines):
        return not above.endswith(":")
    return not underlines and len(lines) <= 4 and not re.search(r"[\d:=]", "".join(lines))


def _is_prose(line: str) -> bool:
    small = sum(word.islower() and word.strip(",.!:").isalpha() for word in line[:200].split())
    sentence = small > 6 or (small >= 2 and line.endswith((".", "!", ":")))
    other = line.endswith(("?", "。", "？")) or line == "--" or bool(_LIST_ITEM.match(line))
    return (sentence or other) and not _POSTSCRIPT.match(line) and not is_footer(line)


def is_footer(line: str) -> bool:
    """Whether a line is one such as "Sent from my iPhone" and says nothing more."""
    if "://" in line and len(line) < 600:
        line = _LINK.sub(" ", line).replace("[", "").replace("]", "")
    if len(line) > _MAX_FOOTER:
        return False
    line = line.strip(" \t\xa0-—–_*[]()<>.!。")
    if not line.isascii():
        line = _VOWEL_MARKS.sub("", line)
        if _UNSPACED.search(line):
            return _is_unspaced_footer(fold(line))
    lowered = line.lower()
    if lowered in words.SLOGANS:
        return True
    if words.FOOTER_VERBS.isdisjoint(lowered.split()) or "?" in line:
        return False
    line = _APOLOGY.sub("", line).strip()
    if _NAMED_DEVICE.fullmatch(line):
        return True
    folded = fold(line)
    if not words.FOOTER_PRODUCT.search(folded):
        return False
    plain = [word.strip(",.;:-–[]()®™") for word in line.split()]
    for index, word in enumerate(plain):
        is_name = index and word.isascii() and not word.islower()  # Of a model or a carrier.
        word = fold(word)
        if not (is_name or word in words.FOOTER_WORDS or words.FOOTER_PRODUCT.search(word)):
            return False
    if folded.startswith("sent "):
        return bool(re.match("sent (?:from|via|with|using|on|by) ", folded))
    if folded.startswith(("get ", "download ")):
        return bool(re.fullmatch(r"\w+ [\w ]+ for (?:ios|android|mac|windows|mobile)", folded))
    # "Handy wurde verschickt" is news of a phone.
    return len(plain) > 3 or not words.FOOTER_PRODUCT.fullmatch(fold(plain[0]))


def _is_unspaced_footer(folded: str) -> bool:
    if not (words.FOOTER_PRODUCT.search(folded) and words.UNSPACED_VERB.search(folded)):
        return False
    return words.UNSPACED_FOOTER_WORD.sub("", folded).isascii()
