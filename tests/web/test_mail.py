import re
from email.message import EmailMessage

import pytest
from selectolax.lexbor import LexborHTMLParser

from postwicket.web.frames import clean
from postwicket.web.mail import VIEWS
from postwicket.web.rendering import evident, sender_name
from rigs.server import ORDERS, mail

MARKUP = '"><img src=x onerror=alert(1)>{{7*7}}'


def test_a_senders_words_stay_text_on_every_page(person, escalated):
    sender, files = f"'{MARKUP[2:]}' <a@example.org>", [(MARKUP, "text/html", b"<script>")]
    message = escalated(MARKUP, MARKUP, sender.replace("'", '"'), files=files)
    for path in ("/", f"/mail/{message['thread_id']}", f"/mail?q={MARKUP}", "/activity"):
        assert not LexborHTMLParser(person.get(path)).css("[onerror]")
    assert "{{7*7}}" in person.get("/")


def test_attachments_download_and_never_render(pw, box, person):
    message = pw.deliver(box, files=[("a.svg", "image/svg+xml", b"<svg onload='x()'/>")])
    link = re.search(r'/files/attachments/[^"]+', person.get(f"/mail/{message['thread_id']}"))[0]
    headers = person.http.get(link).headers
    assert headers["content-disposition"].startswith("attachment")
    assert headers["content-security-policy"].startswith("sandbox;")


def test_an_inline_image_comes_within_the_frame(pw, box, person):
    note = EmailMessage()
    note.set_content('<img src="cid:logo@example.org">', subtype="html")
    note.add_related(b"GIF89a", "image", "gif", cid="<logo@example.org>")
    message = pw.deliver(box, raw=note.as_bytes().replace(b"\n", b"\r\n"))
    assert "data:image/gif;base64,R0lGODlh" in person.get(f"/frames/messages/{message['id']}")


def test_search_and_views_find_mail_and_mark_none_read(pw, box, person):
    message = pw.deliver(box, "Your verification code is 550192.", subject="Walrus")
    note = {"to": "sam@example.net", "subject": "Otter", "text": "Hi"}
    sent = pw.call("POST", f"/v1/inboxes/{box['id']}/messages/send", note)
    pw.message_when(sent["id"], lambda m: "captured" in m["labels"])
    assert [view for view in VIEWS if "Walrus" in person.get("/mail", view=view)] == [
        "all",
        "codes",
    ]
    assert "Otter" in person.get("/mail", view="captured")
    assert "<bdi>captured</bdi>" in person.get("/activity", ref=sent["id"])
    assert "Walrus" in person.get("/mail", q="WALRUS")
    assert "No matches" in person.get("/mail", q="narwhal")
    assert 'data-copy="550192"' in person.get(f"/mail/{message['thread_id']}")
    assert "no outbound backend" in person.get(f"/mail/{sent['thread_id']}")
    assert not pw.call("GET", f"/v1/messages/{message['id']}")["is_read"]


def test_a_long_thread_is_read_a_stretch_at_a_time_and_opens_at_a_search_hit(pw, box, person):
    with pw.smtp() as smtp:
        for number in range(30):
            raw = mail(box["address"], f"note{number}x", references="<root@example.org>")
            smtp.sendmail("dana@example.org", [box["address"]], raw)

    def follow(page, selector):
        page = LexborHTMLParser(person.get(page.css_first(selector).attrs["href"]))
        return page, [int(text.text().strip()[4:-1]) for text in page.css(".letter > .text")]

    end, numbers = follow(LexborHTMLParser(person.get("/mail")), ".row")
    assert numbers == list(range(5, 30))
    start, numbers = follow(end, ".heading a")
    assert numbers == list(range(5))
    assert follow(start, ".scroll > p:last-of-type a")[1] == list(range(5, 30))
    hit, _ = follow(LexborHTMLParser(person.get("/mail", q="note3x")), ".row")
    assert "note3x" in hit.css_first("[data-wanted]").text()


def test_a_withheld_attachment_can_still_be_released_after_it_left_the_queue(pw, box, person):
    message = pw.deliver(box, files=[("notes.txt", "text/plain", ORDERS.encode())])
    pw.message_when(message["id"], lambda m: not m["attachments"][0]["available"])
    person.post(f"/review/{message['id']}/done")
    path, release = f"/mail/{message['thread_id']}", f"/review/{message['id']}/release"
    assert release in person.get(path)
    assert "Kept from agents" in person.get(path)
    assert release not in person.post(release, next=path)


def test_a_damaged_attachment_says_so_instead_of_failing_to_download(pw, box, person):
    raw = mail(box["address"], files=[("a.bin", "application/pdf", b"abcdef")])
    message = pw.deliver(box, raw=raw.replace(b"YWJjZGVm", b"*?! Y !?*"))
    assert not message["attachments"][0]["available"]
    page = person.get(f"/mail/{message['thread_id']}")
    assert "damaged in the mail" in page
    assert "/files/attachments/" not in page


def test_the_audit_trail_names_the_mail(person, draft, escalated):
    draft(subject="Kiln hours")
    escalated(subject="Lease")
    links = LexborHTMLParser(person.get("/activity")).css(".trail a")
    assert {link.text() for link in links} == {"Kiln hours", "Lease"}


@pytest.mark.parametrize(
    "hidden", ["\u200c\u200d", "\u200d", "\u00ad", "\ufe01", "\u3164", "\u202e", "\x1b", "\x85"]
)
def test_whatever_takes_no_room_is_spelled_out(hidden):
    assert evident(f"a{hidden}b").count("‹U+") == len(hidden)
    assert evident(f"é{hidden * 3}é").count("‹U+") == 3 * len(hidden)


@pytest.mark.parametrize(
    "text", ["می\u200cروم", "\u200fשלום", "❤\ufe0f\u200d🔥", "1\ufe0f\u20e3", "a\tb\r\n"]
)
def test_marks_that_writing_needs_are_left_alone(text):
    assert evident(text) == text


@pytest.mark.parametrize("name", ["Doe, Jane", "(" * 2000, "a <b@example.org>"])
def test_any_name_is_shown_as_it_is(name):
    assert sender_name(f'"{name}" <j@example.org>') == name


def test_blocked_mail_can_be_read_from_its_own_view(pw, box, person):
    entry = {"kind": "block", "direction": "receive", "pattern": "example.org"}
    person.submit("/settings/lists", **entry, inbox_id=box["id"])
    pw.deliver(box, "Let me in, please.")
    link = LexborHTMLParser(person.get("/mail", view="blocked")).css_first(".row").attrs["href"]
    assert "Let me in" in LexborHTMLParser(person.get(link)).css_first(".letter").text()


@pytest.mark.parametrize("raw", [b"Subject: Bare\r\n\r\n", b"\xff\x00\r\n", b"From: <\r\n\r\nHi"])
def test_broken_mail_still_has_a_page(person, escalated, raw):
    message = escalated(raw=raw)
    assert all(message["id"] in person.get(path) for path in ("/", f"/mail/{message['thread_id']}"))


@pytest.mark.parametrize("query", ["view=nope", "cursor=x", "q=" + "a" * 1001, "q=a&cursor=1"])
def test_a_bad_query_is_explained(person, query):
    assert person.http.get(f"/mail?{query}").status_code == 400


def test_cleaning_keeps_looks_and_inline_images_and_nothing_that_acts():
    page = clean(
        '<p style="color:red" onclick="x()">Hi</p><script>x()</script><form><input></form>'
        '<a href=" JavaScript:x()">a</a><a href="data:text/html,x">b</a><a href="/signout">c</a>'
        '<img src="cid:logo%40x"><img src="http://127.0.0.1/t"><meta http-equiv="refresh">',
        {"logo@x": "data:image/png;base64,AA=="},
        remote=False,
    )
    tree = LexborHTMLParser(page)
    assert not tree.css("script, form, input, [onclick], [href], [http-equiv]")
    assert [image.attrs["src"] for image in tree.css("[src]")] == ["data:image/png;base64,AA=="]
    assert tree.css_first("p").attrs["style"] == "color:red"


def test_html_past_the_limits_says_that_it_was_cut():
    assert "too deeply nested" in clean("<div>" * 50_000, {}, remote=False)
