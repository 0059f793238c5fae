import re
from email.message import EmailMessage

import pytest
from selectolax.lexbor import LexborHTMLParser

from postwicket.web.frames import clean
from postwicket.web.mail import VIEWS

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
    mail = EmailMessage()
    mail.set_content('<img src="cid:logo@example.org">', subtype="html")
    mail.add_related(b"GIF89a", "image", "gif", cid="<logo@example.org>")
    message = pw.deliver(box, raw=mail.as_bytes().replace(b"\n", b"\r\n"))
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
