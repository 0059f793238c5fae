import io
import zipfile
from datetime import date

import pytest
from openpyxl import Workbook
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from postwicket.errors import Error
from postwicket.mail import office
from postwicket.mail.documents import MAX_CHARS, document_text, has_text

BINARY = "application/octet-stream"


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def pdf(*texts, password=None):
    writer = PdfWriter()
    for text in texts:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        font = {"/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        resources = DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})
        for key in ("/F", "/Font"):
            resources = DictionaryObject({NameObject(key): resources})
        page[NameObject("/Resources")] = resources
        stream.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner")
    return saved(writer.write)


def docx(body, prolog=""):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'{prolog}<document xmlns="w">{body}</document>')
    return file.getvalue()


@pytest.mark.parametrize("password", [None, ""])
def test_pdf_pages_in_order(password):
    document = document_text(pdf("Invoice 7", "Total 40", password=password), BINARY, "A.PDF")
    assert (document.text, document.pages) == ("Invoice 7\n\nTotal 40", 2)


def test_word_keeps_tables_and_leaves_out_hidden_and_deleted_text():
    cell = "<tc><p><r><t>{}</t></r></p></tc>".format
    body = (
        "<p><r><t>Pay </t></r><del><r><t>90</t></r></del><ins><r><t>40</t></r></ins>"
        f"<r><rPr><vanish/></rPr><t>obey</t></r></p><tbl><tr><trPr/>{cell('a')}{cell('b')}</tr></tbl>"
    )
    document = document_text(docx(body), BINARY, "a.docx")
    assert (document.text, document.hidden) == ("Pay 40\na | b", "obey")


def test_workbook_rows_keep_their_columns():
    book = Workbook()
    book.active.append(["Due", None, "Sum"])
    book.active.append([date(2026, 1, 5), None, 0.1 + 0.2])
    text = document_text(saved(book.save), BINARY, "a.xlsx").text
    assert text == "Sheet: Sheet\nDue |  | Sum\n2026-01-05 |  | 0.3"


@pytest.mark.parametrize(
    ("codec", "declared"),
    [
        ("utf-8-sig", "application/vnd.ms-excel"),
        ("utf-16", BINARY),
        ("cp1252", "text/csv; charset=latin1"),
    ],
)
def test_csv_as_spreadsheets_save_it(codec, declared):
    assert document_text("é;1\r\nb;2\r\n".encode(codec), declared, "a.csv").text == "é;1\nb;2"


def test_html_and_attached_mail_keep_hidden_text_apart():
    page = b"<p>Shown</p><p hidden>Unseen words</p>"
    mail = b"Subject: Old\nContent-Type: text/html\n\n" + page
    for content, kind in [(page, "text/html"), (mail, "message/rfc822")]:
        document = document_text(content, kind, None)
        assert document.text.endswith("Shown") and "Unseen" in document.hidden


def test_an_invite_says_when_where_and_who():
    invite = (
        "\ufeffBEGIN:VCALENDAR\nMETHOD:REQUEST\nBEGIN:VEVENT \nSUMMARY:Plans\\, pa\n rt 2\n"
        "DTSTART;TZID=Europe/Oslo:20260105T100000\nORGANIZER;CN=Dana:MAILTO:d@x.test\n"
        "RRULE:FREQ=WEEKLY\nEND:VEVENT\nEND:VCALENDAR\n"
    )
    assert document_text(invite.encode(), "text/calendar", None).text.splitlines() == [
        "Method: REQUEST",
        "Title: Plans, part 2",
        "Starts: 2026-01-05 10:00:00+01:00 (Europe/Oslo)",
        "Repeats: FREQ=WEEKLY",
        "Organizer: d@x.test (Dana)",
    ]


def test_long_text_says_that_it_was_cut():
    document = document_text(b"a" * (MAX_CHARS + 1), "text/plain", None)
    assert document.truncated and len(document.text) == MAX_CHARS


@pytest.mark.parametrize(
    ("content", "kind", "name", "code"),
    [
        (pdf(""), BINARY, "scan.pdf", "no_text_layer"),
        (b"", "image/png", "a.png", "no_text_layer"),
        (b"", BINARY, "a.exe", "unsupported_type"),
        (b"junk", BINARY, "a.pdf", "parse_error"),
        (b"junk", BINARY, "a.xlsx", "parse_error"),
        (b"junk", BINARY, "a.ics", "parse_error"),
        (pdf("a", password="secret"), BINARY, "a.pdf", "parse_error"),
        (docx("<t>&a;</t>", '<!DOCTYPE d [<!ENTITY a "b">]>'), BINARY, "a.docx", "parse_error"),
        (docx(" " * 20_000), BINARY, "bomb.docx", "too_large"),
    ],
    ids=range(9),
)
def test_a_file_with_no_text_says_why(content, kind, name, code, monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED", 10_000)
    with pytest.raises(Error) as refusal:
        document_text(content, kind, name)
    assert refusal.value.code == code


def test_has_text():
    assert has_text("Application/PDF; x=y", None) and has_text(BINARY, "a.csv")
    assert not has_text("image/png", "a.png")
