"""The values of header fields: encoded words, parameters, ids, dates and mailboxes."""

import binascii
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import unquote_to_bytes

from postwicket.mail.charsets import decode

CONTROLS = re.compile("[\0-\x08\n-\x1f\x7f\x85\u2028\u2029]+")
MAX_ID = 995  # An id cannot be folded, so with a space before it it must fit a line of 998.

_WORD_SHAPE = r"=\?([^?\s*]{1,60})(?:\*[\w-]{0,20})?\?([bBqQ])\?([^?]*)\?="
_WORD = re.compile(_WORD_SHAPE)
_QUOTED = r'"((?:[^"\\]|\\.)*+)"'
_PARAMETER = re.compile(
    rf"""(?<![^;\s])([^\s;="]++)\s*+=\s*+(?:{_QUOTED}|"?((?:[^;\s]|\s++(?![\w*-]++=))*+))"""
)
_SECTION = re.compile(r"([^*]+)\*(?:([0-9]{1,4})(\*)?)?")
_ID = re.compile(r"<([^<>]+)>")
_NOT_IN_ID = re.compile(r"[\s\0-\x1f\x7f]+")
_MAILBOX_TOKEN = re.compile(
    rf"(?P<quoted>{_QUOTED})"
    r"|(?P<comment>\((?:[^()\\]|\\.|\([^()]*+\))*+\))"
    r"|(?P<angle><(?:\"[^\"<>]*+\"|[^<>])*+>?)"
    r"|(?P<mark>[,;:])"
    r"|(?P<space>\s+)"
    rf"|(?P<atom>{_WORD_SHAPE}|\[[\w:.]++\]|[^\s\"(<,;:\[]+|\[)"
    r"|(?P<stray>.)"
)
_USUAL_MAILBOX = re.compile(r"(?:([\w .'-]*+)<)?([\w.+=-]++@[\w.-]++)(?(1)>)")
# §4.4: a source route, and comments or spaces beside the marks, are no part of the address.
_ANGLE_NOISE = re.compile(
    r"^@[^:]*:|^(?i:mailto|smtp):|\([^()]*+\)|(?<!\s)\s++(?=[@.])|(?<=[@.])\s+"
)
_ESCAPE = re.compile(r"\\(.)")


def decode_words(value: str) -> str:
    """Decode RFC 2047 encoded words, also where mailers leave out the spaces around them."""
    if "=?" not in value:
        return value
    runs: list[tuple[str, list[bytes]]] = []
    end = 0
    for word in _WORD.finditer(value):
        charset, encoding, payload = word[1].lower(), word[2].lower(), word[3].encode()
        try:
            if encoding == "q":
                data = binascii.a2b_qp(payload, header=True)
            else:
                data = binascii.a2b_base64(payload + b"==")
        except binascii.Error:
            continue
        gap = value[end : word.start()]
        # §6.2: space between two words is dropped. Their bytes are joined before decoding,
        # because mailers cut a character in two.
        if gap.strip() or not runs:
            runs.append(("", [gap.encode()]))
        if runs[-1][0] != charset or data.startswith((b"\xff\xfe", b"\xfe\xff")):
            runs.append((charset, []))
        runs[-1][1].append(data)
        end = word.end()
    text = "".join(decode(b"".join(chunks), charset) for charset, chunks in runs)
    return CONTROLS.sub(" ", text + value[end:])


def parameters(value: str) -> dict[str, str]:
    """The parameters of a Content-Type or Content-Disposition, with RFC 2231 undone."""
    found: dict[str, str] = {}
    extended: dict[str, dict[int, tuple[str, bool]]] = {}
    for name, quoted, bare in _PARAMETER.findall(value):
        name = name.lower()
        # Only these two are unescaped: Windows mailers write paths with single backslashes.
        text = quoted.replace('\\"', '"').replace("\\\\", "\\") or bare.strip().rstrip('"')
        if "*" in name and (section := _SECTION.fullmatch(name)):
            escaped = name.endswith("*")
            extended.setdefault(section[1], {})[int(section[2] or 0)] = text, escaped
        elif name not in found:
            found[name] = text if name == "boundary" else decode_words(text)
    for name, sections in extended.items():
        found[name] = _join_sections([sections[number] for number in sorted(sections)])
    return found


def _join_sections(sections: list[tuple[str, bool]]) -> str:
    if not any(escaped for _, escaped in sections):
        return decode_words("".join(text for text, _ in sections))
    charset = ""
    first, escaped = sections[0]
    if escaped and first.count("'") >= 2:
        charset, _, first = first.split("'", 2)
        sections[0] = first, True
    data = b"".join(unquote_to_bytes(t) if escaped else t.encode() for t, escaped in sections)
    return decode(data, charset)


def message_ids(value: str) -> list[str]:
    """The ids in a field, in angle brackets even where the sender left them out."""
    found = _ID.findall(value) or [word for word in value.split() if "@" in word]
    if not found and len(value.split()) == 1:
        found = [value]
    ids = (_NOT_IN_ID.sub("", text).strip("<>,") for text in found)
    return [f"<{text}>" for text in ids if 0 < len(text.encode()) <= MAX_ID]


def date(value: str) -> datetime | None:
    """The instant in UTC, or None. A date with no zone is taken as UTC."""
    try:
        moment = parsedate_to_datetime(value[:100])
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, IndexError):
        return None


def mailboxes(value: str) -> Iterator[tuple[str, list[str]]]:
    """Each item of an address list (RFC 5322 §3.4) as its name and its addresses, unchecked.

    A well-formed item has one address. The list is split before any encoded word is decoded, so
    nothing in a display name can become an address.
    """
    if usual := _USUAL_MAILBOX.fullmatch(value):
        yield (usual[1] or "").strip(), [usual[2]]
        return
    item: list[tuple[str, str]] = []
    for kind, text in _tokens(value):
        if kind != "mark":
            item.append((kind, text))
        elif text != ":":
            yield _mailbox(item)
            item = []
        elif any(kind == "angle" or (kind == "atom" and "@" in text) for kind, text in item):
            item.append(("atom", text))
        else:
            item = []  # The name of a group, or "mailto".
    yield _mailbox(item)


def _tokens(value: str) -> Iterator[tuple[str, str]]:
    for token in _MAILBOX_TOKEN.finditer(value):
        if token.lastgroup == "stray":
            # An unclosed quote or comment. Seeking the end of each one would be quadratic.
            yield from _tokens(value[token.end() :].replace(token[0], " "))
            return
        yield token.lastgroup or "", token[0]


def _mailbox(item: list[tuple[str, str]]) -> tuple[str, list[str]]:
    angles = [text.strip("<>").strip() for kind, text in item if kind == "angle"]
    comments = " ".join(_ESCAPE.sub(r"\1", text[1:-1]) for kind, text in item if kind == "comment")
    words: list[list[tuple[str, str]]] = [[]]
    for kind, text in item:
        if kind in ("space", "angle"):
            words.append([])
        elif kind != "comment":
            words[-1].append((kind, text))
    name: list[str] = []
    bare: list[str] = []
    for word in filter(None, words):
        if not angles and any(k == "atom" and "@" in t and not _WORD.match(t) for k, t in word):
            bare.append("".join(text for _, text in word))
        else:
            name.append(
                "".join(_ESCAPE.sub(r"\1", t[1:-1]) if k == "quoted" else t for k, t in word)
            )
    return " ".join(name) or comments, [_ANGLE_NOISE.sub("", text) for text in angles] or bare
