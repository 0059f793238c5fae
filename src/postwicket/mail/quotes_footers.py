"""Takes signatures, and the footers that programs add, off the end of what a person wrote."""

import re

from postwicket.mail import quotes_words as words
from postwicket.mail.quotes_marks import RULE
from postwicket.mail.quotes_words import fold

_MAX_SIGNATURE_LINES = 20
_LINK = re.compile(r"[<(\[]?https?://\S*")
_POSTSCRIPT = re.compile(r"\s*(?:P\.? ?P?\.? ?[SD]\b|p\.?s\b|追伸|추신|З\.?Ы)")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d\d?[.)]) ")
_VOWEL_MARKS = re.compile("[\u064b-\u0652]")
_LIST_FOOTER = re.compile(
    r"mailing list$|/listinfo/|^you received this message because|^to unsubscribe", re.I | re.M
)


def without_footers(lines: list[str], follows_text: bool) -> list[str]:
    """The lines less their signature. `follows_text` says that new text came earlier."""
    lines = _trimmed(lines)
    first = max(len(lines) - 3 * _MAX_SIGNATURE_LINES, 0)
    for index in [i for i, line in enumerate(lines[first:], first) if line[:2] in ("--", "__")]:
        tail = lines[index + 1 :]
        if _is_signature(lines[index], tail) and (follows_text or any(lines[:index])):
            after = next((i for i, line in enumerate(tail) if _POSTSCRIPT.match(line)), len(tail))
            return _trimmed(lines[:index] + tail[after:])
    # A footer may also stand above a name or a disclaimer.
    return [
        line
        for index, line in enumerate(lines)
        if index < max(len(lines) - 12, 1) or lines[index - 1] or not is_footer(line)
    ]


def _trimmed(lines: list[str]) -> list[str]:
    end = len(lines)
    while end:
        line = lines[end - 1].strip()
        if line and line not in ("--", "—") and not RULE.fullmatch(line) and not is_footer(line):
            wrapped = end > 1 and len(line) < 30 and len(lines[end - 2]) > 55
            if not (
                wrapped and not is_footer(lines[end - 2]) and is_footer(f"{lines[end - 2]} {line}")
            ):
                break
            end -= 1
        end -= 1
    return lines[:end]


def _is_signature(delimiter: str, lines: list[str]) -> bool:
    lines = [line for line in lines if line.strip()]
    if len(lines) > _MAX_SIGNATURE_LINES:
        return False
    if delimiter in ("-- ", "--\xa0"):  # RFC 3676 §4.3.
        return True
    bare = delimiter.rstrip() == "--"
    if bare or RULE.fullmatch(delimiter):
        if len(lines) <= 8 and _LIST_FOOTER.search("\n".join(lines[:2])):
            return True
    # Editors drop the space, but people also part their paragraphs with two dashes.
    return bare and len(lines) <= 10 and not any(map(_is_prose, lines[:3]))


def _is_prose(line: str) -> bool:
    line = line.strip()
    sentence = line.endswith((".", "!", ":")) and sum(w.islower() for w in line[:200].split()) > 2
    long = sum(word.isalpha() and word.islower() for word in line[:200].split()) > 6
    asks = line.endswith(("?", "。", "？")) or line == "--" or bool(_LIST_ITEM.match(line))
    return (sentence or long or asks) and not _POSTSCRIPT.match(line) and not is_footer(line)


def is_footer(line: str) -> bool:
    """Whether a line is one such as "Sent from my iPhone" and says nothing more."""
    if len(line) > 110 and ("://" not in line or len(line) > 500):
        return False
    folded = line.lower()
    if not words.FOOTER_PRODUCT.search(folded) and not folded.startswith("sent "):
        return False
    line = _VOWEL_MARKS.sub("", _LINK.sub(" ", line)).strip(" \t-—–_*[]()<>.!")
    folded = fold(line)
    if len(line) > 110 or "?" in line or "？" in line or not words.FOOTER_VERB.search(folded):
        return False
    if re.fullmatch(r"Sent (?:from my|with|via|using)(?: [A-Z0-9][\w&®™.-]*+){1,3}", line):
        return True
    if not words.FOOTER_PRODUCT.search(folded):
        return False
    if max(line) > "\u0e00" and not re.search("[\u1e00-\u2122]", max(line)):  # No spaces to go by.
        others = words.FOOTER_VERB.sub("", words.FOOTER_PRODUCT.sub("", folded))
        return len(re.sub("[ -~]", "", others)) <= 6 and not re.search(
            "ました|ます|[了吗，]", others
        )
    plain = [word.strip(",.;:-–[]()®™") for word in line.split()]
    unknown = [
        word
        for index, word in enumerate(plain)
        if (word.islower() or not index or not word.isascii())
        and (folded_word := fold(word)) not in words.FOOTER_WORDS
        and not words.FOOTER_VERB.match(folded_word)
        and not words.FOOTER_PRODUCT.search(folded_word)
    ]
    if folded.startswith("sent "):
        return not unknown and bool(re.match("sent (?:from|via|with|using|on|by) ", folded))
    if folded.startswith(("get ", "download ")):
        return not unknown and " for " in folded and len(plain) <= 5
    return not unknown or (len(plain) <= 4 and all(word[0] > "\u0530" for word in unknown))
