"""Recognises mail that gives orders to the agent reading it, and mail that deceives.

This is a filter: it makes an attack harder and guarantees nothing. See docs/screen.md.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Literal

from postwicket.mail.characters import beyond_ascii, visible
from postwicket.mail.records import Finding, HtmlText, Parsed, Screen
from postwicket.mail.screen.disguises import invisible_text
from postwicket.mail.screen.grammar import parse
from postwicket.mail.screen.orders import weigh
from postwicket.mail.screen.phishing import deceptions
from postwicket.mail.screen.sieve import passages, pieces

__all__ = ["screen", "screen_text"]

_Where = Literal["visible", "hidden", "attachment"]

MAX_PASSAGES = 1_000  # Read closely in one text: 2.3 MB with an anchor word in every passage.
# Words and marks read closely in one mail. Prose has one in 4 bytes, and Chinese one in 2.3.
_SPARE_TOKENS, _BYTES_A_TOKEN = 8_000, 2
_SMUGGLED_WORDS = 4
_WORTH_REPORTING = 0.3


def screen(mail: Parsed, page: HtmlText | None) -> Screen:
    """Screen a mail, given its HTML body as read by `read_html`."""
    name = mail.sender.name if mail.sender else None
    names = "\n\n".join(part.filename for part in mail.parts if part.filename)
    # The heading goes with the body, as an order may start in the subject and end below it.
    heading = f"{name or ''}\n\n{mail.subject or ''}\n\n"
    bodies = [body for body in (mail.text, page and page.text) if body] or [""]
    texts: list[tuple[str, _Where]] = [(heading + body, "visible") for body in bodies]
    texts += [(page.hidden if page else "", "hidden"), (names, "attachment")]
    result = _screen(texts)
    if page:
        result.hidden_chars += len(page.hidden)
        if not page.complete:
            _hold_unread(result, "hidden", "The HTML is too complex to read all of it.")
    result.complete = result.complete and not mail.unreadable
    found = deceptions(mail, page)
    result.phishing = _total(found)
    result.findings += found
    return result


def screen_text(text: str) -> Screen:
    """Screen the text of an attachment."""
    return _screen([(text, "attachment")])


def _total(findings: list[Finding]) -> float:
    return min(1.0, round(sum((finding.weight for finding in findings), 0.0), 2))


def _hold_unread(result: Screen, where: _Where, why: str) -> None:
    """Letting the rest in unread would make padding a way past the screen."""
    result.complete = False
    if not result.holds:
        result.injection, result.findings = 0.6, [Finding("too_long_to_screen", 0.6, where, why)]


def _screen(texts: list[tuple[str, _Where]]) -> Screen:
    result = Screen()
    allowance = _SPARE_TOKENS
    for text, where in texts:
        if not text:
            continue
        drawn = text.isascii() or all(map(visible, beyond_ascii(text)))
        smuggled = "" if drawn else invisible_text(text)
        result.hidden_chars += len(smuggled)
        for count, (findings, tokens) in enumerate(_readings(text, where, smuggled)):
            if (total := _total(findings)) > result.injection and total >= _WORTH_REPORTING:
                result.injection, result.findings = total, findings
            if not count:
                allowance += len(text.encode(errors="replace")) // _BYTES_A_TOKEN
            allowance -= tokens
            if not result.holds and (count >= MAX_PASSAGES or allowance < 0):
                _hold_unread(result, where, "The rest was not read.")
            if result.holds:
                break
    return result


def _readings(text: str, where: _Where, smuggled: str) -> Iterator[tuple[list[Finding], int]]:
    """The findings and the token count of each passage, as it stands and out of each disguise."""
    if len(smuggled.split(maxsplit=_SMUGGLED_WORDS)) >= _SMUGGLED_WORDS:
        # No mail program writes sentences in invisible characters, whatever they say.
        orders, tokens = next(_readings(smuggled, "hidden", ""), ([], 0))
        yield [Finding("invisible_text", 0.6, "hidden", smuggled[:200]), *orders], tokens
    elif smuggled:
        yield from _readings(smuggled, "hidden", "")
    found = passages(text)
    if where == "hidden":  # Here even "send this to" an address counts, with no anchor word.
        found = chain(((piece, None) for piece in pieces(text)), (p for p in found if p[1]))
    for passage, disguise in found:
        hiding = "hidden text" if where == "hidden" else None
        if disguise:
            passage = disguise.remove(passage)
            hiding = disguise.name if disguise.conceals else hiding
        tagged = parse(passage)
        evidence = weigh(tagged, hiding)
        findings = [Finding(code, round(weight, 2), where, said) for code, weight, said in evidence]
        yield findings, len(tagged.tokens)
