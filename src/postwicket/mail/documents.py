"""The text of an attachment. Run this in a worker process: its libraries can be made to stall."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from postwicket.errors import Error
from postwicket.mail import fields, office
from postwicket.mail.charsets import SURROGATE, decode, decode_html, unix_lines
from postwicket.mail.html import read_html
from postwicket.mail.parse import parse
from postwicket.mail.records import DocumentText

MAX_BYTES = 50 * 1024 * 1024
MAX_CHARS = 1_000_000  # Text past this, or past MAX_PAGES, is left out and marked `truncated`.
MAX_PAGES = 500

_OFFICE = "application/vnd.openxmlformats-officedocument"
_FORMAT_BY_TYPE = {
    "application/pdf": "pdf",
    "application/x-pdf": "pdf",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/calendar": "ics",
    "application/ics": "ics",
    "message/rfc822": "eml",
    "message/global": "eml",
    "message/delivery-status": "text",
    "application/csv": "text",
    "application/json": "text",
    "application/xml": "text",
}
_FORMAT_BY_SUFFIX = {
    **{f".{name}": name for name in ("pdf", "docx", "xlsx", "html", "ics", "eml")},
    ".docm": "docx",
    ".xlsm": "xlsx",
    ".htm": "html",
    **dict.fromkeys((".txt", ".csv", ".tsv", ".md", ".log", ".json", ".xml", ".vcf"), "text"),
}
# Spaces at the end of a line, unless the line is folded there (RFC 5545 §3.1).
_LINE_PADDING = re.compile(r"(?<![ \t])[ \t]++$(?!\n[ \t])", re.MULTILINE)
_EVENT_FIELDS = {
    "summary": "Title",
    "status": "Status",
    "dtstart": "Starts",
    "dtend": "Ends",
    "duration": "Lasts",
    "due": "Due",
    "rrule": "Repeats",
    "recurrence-id": "Occurrence",
    "location": "Where",
    "organizer": "Organizer",
    "attendee": "Attendee",
    "url": "Link",
    "description": "Description",
}


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _format(content_type: str, filename: str | None) -> str | None:
    # The name comes first: mailers send PDFs as octet-stream, and Windows calls CSV "ms-excel".
    kind = _media_type(content_type)
    suffix = PurePosixPath((filename or "").strip().lower()).suffix
    known = _FORMAT_BY_SUFFIX.get(suffix) or _FORMAT_BY_TYPE.get(kind)
    return known or ("text" if kind.startswith("text/") and kind != "text/rtf" else None)


def has_text(content_type: str, filename: str | None) -> bool:
    """Whether `document_text` reads files of this kind."""
    return _format(content_type, filename) is not None


def document_text(content: bytes, content_type: str, filename: str | None) -> DocumentText:
    """Read a file. A charset parameter on `content_type` says how a text file is encoded.

    Raises Error: `unsupported_type`, `no_text_layer`, `parse_error` or `too_large`.
    """
    kind = _format(content_type, filename)
    if kind is None and _media_type(content_type).startswith("image/"):
        raise Error(422, "no_text_layer", "This is an image, which has no text layer.")
    if kind is None:
        readable = "PDF, DOCX, XLSX, CSV, HTML, ICS, EML and text files"
        raise Error(422, "unsupported_type", f"Text can be read only from {readable}.")
    if len(content) > MAX_BYTES:
        raise Error(413, "too_large", f"Files over {MAX_BYTES // 2**20} MB are not read.")
    document = DocumentText("")
    charset = fields.parameters(content_type).get("charset", "")
    try:
        _gather(_READERS[kind](content, charset, document), document)
    except Error:
        raise
    except MemoryError:
        raise Error(413, "too_large", "The file needs too much memory to read.") from None
    except Exception as error:  # Each library has its own, and lets built-in ones through.
        why = f"The file is damaged, protected by a password, or not {kind.upper()}."
        raise Error(422, "parse_error", why) from error
    if kind in ("pdf", "docx") and not document.text:
        raise Error(422, "no_text_layer", "The file has no text layer. It may be a scan.")
    return document


def _gather(pieces: Iterable[str], document: DocumentText) -> None:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece)) > MAX_CHARS:
            document.truncated = True
            break
    text = unix_lines("".join(kept)[:MAX_CHARS]).replace("\0", "")
    document.text = SURROGATE.sub("\ufffd", text).strip("\n ")


def _plain(content: bytes, charset: str, document: DocumentText) -> Iterator[str]:
    yield decode(content[: 4 * MAX_CHARS + 8], charset)


def _html(content: bytes, charset: str, document: DocumentText) -> Iterator[str]:
    page = read_html(decode_html(content, charset))
    document.hidden, document.truncated = page.hidden, not page.complete
    yield page.text


def _eml(content: bytes, charset: str, document: DocumentText) -> Iterator[str]:
    mail = parse(content)
    if mail.unreadable:
        raise Error(422, "parse_error", mail.problems[0])
    for name in ("from", "to", "cc", "date", "subject"):
        yield from (f"{name.title()}: {value}\n" for value in mail.headers.get(name, []))
    yield from (f"Attachment: {part.filename}\n" for part in mail.parts if part.filename)
    yield "\n"
    yield from [mail.text] if mail.text else _html((mail.html or "").encode(), "utf-8", document)


def _pdf(content: bytes, charset: str, document: DocumentText) -> Iterator[str]:
    if b"%PDF-" not in content[:1024]:  # Where readers look. pypdf would search the whole file.
        raise ValueError("not a PDF")
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(content)).pages
    document.pages, document.truncated = len(pages), len(pages) > MAX_PAGES
    for page in pages[:MAX_PAGES]:
        yield f"{page.extract_text().strip()}\n\n"


def _ics(content: bytes, charset: str, document: DocumentText) -> Iterator[str]:
    from icalendar import Calendar

    text = _LINE_PADDING.sub("", unix_lines(decode(content, charset)))
    # As bytes, because the library may take a string for the path of a file.
    for calendar in Calendar.from_ical(text.encode(), multiple=True):
        if method := calendar.get("method"):
            yield f"Method: {method}\n"
        for event in calendar.walk(select=lambda part: part.name in ("VEVENT", "VTODO")):
            for key, label in _EVENT_FIELDS.items():
                values = event.get(key, [])
                for value in values if isinstance(values, list) else [values]:
                    yield f"{label}: {_calendar_value(value)}\n"
            yield "\n"


def _calendar_value(value: Any) -> str:
    if isinstance(value, str):
        text = value[7:] if value[:7].lower() == "mailto:" else str(value)
    else:
        text = str(value.dt) if hasattr(value, "dt") else value.to_ical().decode()
    params = getattr(value, "params", {})
    return " ".join([text, *(f"({params[k]})" for k in ("CN", "PARTSTAT", "TZID") if k in params)])


_READERS: dict[str, Callable[[bytes, str, DocumentText], Iterator[str]]] = {
    "text": _plain,
    "html": _html,
    "eml": _eml,
    "pdf": _pdf,
    "ics": _ics,
    "docx": lambda content, _, document: office.word_text(content, document),
    "xlsx": lambda content, _, document: office.workbook_text(content, document),
}
