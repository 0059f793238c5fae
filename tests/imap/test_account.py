from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postwicket.errors import Error
from postwicket.imap import oauth
from postwicket.imap.account import Account, Grant, account_for, server_at


@pytest.mark.parametrize(
    ("address", "provider", "servers"),
    [
        ("a@gmail.com", None, "imap.gmail.com:993 smtp.gmail.com:465"),
        ("a@example.com", " Google", "imap.gmail.com:993 smtp.gmail.com:465"),
        ("a@me.com", None, "imap.mail.me.com:993 smtp.mail.me.com:587"),
        ("a@fastmail.fm", None, "imap.fastmail.com:993 smtp.fastmail.com:465"),
    ],
)
def test_a_preset_fills_in_the_servers_and_drops_an_app_passwords_spaces(
    address, provider, servers
):
    account = account_for(address, provider=provider, password="abcd efgh")
    assert f"{account.imap} {account.smtp}" == servers
    assert (account.smtp.username, account.smtp.password) == (address, "abcdefgh")
    assert "abcd" not in repr(account)
    assert Account.loads(account.dumps()) == account


@pytest.mark.parametrize(("login", "kept"), [("", "new"), ("relay:own@", "own")])
def test_a_new_password_keeps_the_servers_and_a_separate_smtp_login(login, kept):
    urls = {"imap_url": "imaps://al@in.example.com", "smtp_url": f"smtps://{login}out.example.com"}
    before = account_for("a@example.com", password="old", **urls)
    after = account_for("a@example.com", password="new", before=before)
    assert after == account_for("a@example.com", password="new", **urls)
    assert after.smtp.password == kept


def test_microsoft_takes_oauth_only():
    with pytest.raises(Error, match="OAuth only"):
        account_for("a@hotmail.co.uk", password="secret")
    account = account_for("a@outlook.de", grant=Grant("app", "token"))
    assert account.grant.token_url == "https://login.microsoftonline.com/common/oauth2/v2.0/token"


@pytest.mark.parametrize("domain", ["example.com", "outlook.example.com", "gmail.com.example"])
def test_no_server_is_guessed(domain):
    with pytest.raises(Error, match="not known where"):
        account_for(f"a@{domain}", password="secret")


@pytest.mark.parametrize(
    ("url", "port", "implicit_tls"),
    [
        ("mail.example.com", 993, True),
        (" IMAPS://Mail.Example.com/ \r\n", 993, True),
        ("imap://mail.example.com:993/INBOX", 993, True),
        ("imap://mail.example.com", 143, False),
        ("mail.example.com:143", 143, False),
    ],
)
def test_urls_are_read_as_people_type_them(url, port, implicit_tls):
    server = server_at(url, "imap")
    assert (server.host, server.port, server.implicit_tls) == (
        "mail.example.com",
        port,
        implicit_tls,
    )


@pytest.mark.parametrize("password", ["12/sesame", "sesame#1", "12?sesame", "[sesame", "sesame%0A"])
def test_a_badly_escaped_password_is_refused_and_not_shown(password):
    with pytest.raises(Error) as refusal:
        account_for("a@example.com", imap_url=f"imaps://a:{password}@mail.example.com")
    assert "sesame" not in refusal.value.message


@given(st.text(min_size=1))
def test_an_escaped_password_comes_back_exactly(password):
    assert server_at(f"imaps://a:{quote(password, safe='')}@host", "imap").password == password


@given(st.text(alphabet="imaps:/@?#[]%=& 1é\n"))
def test_any_url_gives_a_server_or_a_refusal(url):
    with suppress(Error):
        assert server_at(url, "imap").host


def test_no_token_travels_in_the_clear(issuer, monkeypatch):
    monkeypatch.setattr(oauth, "is_loopback", lambda _: False)
    with pytest.raises(Error, match="https"):
        oauth.refresh(Grant(**issuer.grant("a@example.com")))
