import pickle

import pytest

from postwicket.mail import read as reading
from postwicket.mail.read import read

MAIL = (
    b"From: a@x.test\nMessage-ID: <1@x>\nContent-Type: text/html\n\n<p>Your code is 481516.</p>\n"
)


def crash(*_):
    raise RuntimeError("481516")


def test_a_reading_crosses_between_processes():
    found = read(MAIL)
    assert (found.text.strip(), found.screen.holds) == ("Your code is 481516.", False)
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize("step", ["parse", "read_html", "screen"])
def test_mail_that_could_not_be_screened_is_held(step, monkeypatch, caplog):
    monkeypatch.setattr(reading, step, crash)
    found = read(MAIL)
    assert found.screen.holds and not found.screen.complete and found.mail.problems
    assert "RuntimeError" in caplog.text and "481516" not in caplog.text


@pytest.mark.parametrize("step", ["new_text", "find_report", "find_verification", "is_automatic"])
def test_a_fault_in_a_later_step_loses_no_text(step, monkeypatch):
    monkeypatch.setattr(reading, step, crash)
    found = read(MAIL)
    assert "481516" in found.new_text and not found.screen.holds and found.mail.problems


def test_a_retry_has_the_same_fingerprint_and_other_mail_does_not():
    retry = b"Received: by another.hop\r\n" + MAIL.replace(b"\n", b"\r\n")
    assert read(retry).fingerprint == read(MAIL).fingerprint
    changes = [(b"a@", b"b@"), (b"<1@", b"<2@"), (b"516", b"517"), (b"text/html", b"image/png")]
    others = {read(MAIL.replace(*change)).fingerprint for change in changes}
    assert len(others | {read(MAIL).fingerprint}) == 5


def test_unreadable_mails_differ_by_their_bytes():
    flood = b"Message-ID: <1@x>\n" + b"X: y\n" * 60_000
    first, second = read(flood + b"\none"), read(flood + b"\ntwo")
    assert first.fingerprint != second.fingerprint and not first.screen.complete
