"""The text of Word and Excel files (ECMA-376), which are ZIP archives of XML."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from xml.etree.ElementTree import Element

from postwicket.errors import Error
from postwicket.mail.records import DocumentText

MAX_UNPACKED = 100 * 1024 * 1024
MAX_MEMBERS = 10_000
MAX_CELLS = 5_000_000  # Empty ones count: one far-off cell implies all the rows before it.

_WORD_EXTRAS = re.compile(r"word/(?:header\d*|footer\d*|footnotes|endnotes|comments)\.xml")
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tab stops, deleted or moved-away text, and a second copy of each text box for old readers.
_SKIPPED = ("pPr", "del", "moveFrom", "Fallback")


def _open(content: bytes) -> zipfile.ZipFile:
    """Refuse a ZIP bomb. zipfile reads no more of a member than the size that it declares."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    if len(members) > MAX_MEMBERS or sum(m.file_size for m in members) > MAX_UNPACKED:
        raise Error(413, "too_large", f"The file unpacks to more than {MAX_UNPACKED // 2**20} MB.")
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise zipfile.BadZipFile("Office uses no other compression, and others have no bound.")
    return archive


def word_text(content: bytes, document: DocumentText) -> Iterator[str]:
    """The body in reading order, then headers, footers, notes and comments."""
    from defusedxml.ElementTree import parse

    archive = _open(content)
    names = archive.namelist()
    body = min(name for name in names if re.fullmatch(r"word/document\d*\.xml", name))
    for name in [body, *sorted(filter(_WORD_EXTRAS.fullmatch, names))]:
        hidden: list[str] = []
        with archive.open(name) as member:
            text = _word_element(parse(member).getroot(), hidden)
        document.hidden += "".join(hidden)
        if text.strip():
            yield f"{text}\n"


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _word_element(element: Element, hidden: list[str]) -> str:
    tag = _tag(element)
    if tag == "t":
        return element.text or ""
    if tag in _SKIPPED or tag in _MARKS:
        return _MARKS.get(tag, "")
    inner = [_word_element(child, hidden) for child in element]
    if tag == "tr":
        cells = (
            text for child, text in zip(element, inner, strict=True) if "Pr" not in _tag(child)
        )
        return " | ".join(" ".join(cell.split()) for cell in cells) + "\n"
    text = "".join(inner)
    vanish = element.find("{*}rPr/{*}vanish") if tag == "r" else None
    if vanish is not None and {"0", "false", "off"}.isdisjoint(vanish.attrib.values()):
        hidden.append(text)
        return ""
    if tag == "p":
        return f"{'- ' if element.find('{*}pPr/{*}numPr') is not None else ''}{text}\n"
    return text


def workbook_text(content: bytes, document: DocumentText) -> Iterator[str]:
    """Each sheet as rows of cells. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    _open(content)
    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    document.pages, cells = len(book.worksheets), 0
    for sheet in book.worksheets:
        yield f"Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}\n"
        sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the rows.
        for row in sheet.iter_rows(values_only=True):
            if (cells := cells + len(row) + 1) > MAX_CELLS:
                document.truncated = True
                return
            values = list(row)
            while values and values[-1] is None:
                values.pop()
            if values:
                yield " | ".join(map(_cell, values)) + "\n"
        yield "\n"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # As Excel shows it: 0.1 + 0.2 is 0.3.
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else " ".join(str(value).split())
