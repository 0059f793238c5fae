import smtplib
import socket
import ssl
from contextlib import ExitStack

import pytest
import trustme

from postwicket.inbound.smtp import limits
from postwicket.mailauth.signing import new_dkim_key, sign
from postwicket.settings import MAX_MESSAGE_BYTES
from rigs.dns import Dns
from rigs.server import mail


class Wire:
    """A client that writes bytes exactly as given."""

    def __init__(self, pw, first=b"", source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", pw.smtp_port), 60, (source, 0))
        self.lines = self.socket.makefile("rb")
        self.greeting = self.say(first)

    def say(self, data, replies=1):
        self.socket.sendall(data)
        codes = []
        while len(codes) < replies:
            line = self.lines.readline()
            if line[3:4] != b"-":
                codes.append(int(line[:3] or 0))
        return codes if replies > 1 else codes[0]

    def begin(self, box):
        envelope = (
            f"EHLO c.test\r\nMAIL FROM:<a@shop.test>\r\nRCPT TO:<{box['address']}>\r\nDATA\r\n"
        )
        assert self.say(envelope.encode(), 4) == [250, 250, 250, 354]
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lines.close()
        self.socket.close()


def raw_of(pw, box):
    return pw.request(
        "GET", f"/v1/messages/{pw.messages(box, view='summary')[0]['id']}/raw"
    ).content


def test_it_offers_the_extensions_and_no_auth(pw):
    with pw.smtp() as smtp:
        smtp.ehlo()
        assert set(smtp.esmtp_features) == {"size", "8bitmime", "smtputf8", "pipelining"}
        assert smtp.mail("a@example.org", [f"SIZE={MAX_MESSAGE_BYTES + 1}"])[0] == 552


@pytest.mark.parametrize("fake_end", [b"\n.\n", b"\n.\r\n", b"\r.\r", b"\r\n.\n", b"\r\n.\x00\r\n"])
def test_only_crlf_dot_crlf_ends_a_message(pw, box, fake_end):
    second = f"MAIL FROM:<boss@x.test>\r\nRCPT TO:<{box['address']}>\r\nDATA\r\n\r\nSecond".encode()
    with Wire(pw) as wire:
        data = b"Subject: One\r\n\r\nFirst" + fake_end + second + b"\r\n.\r\nQUIT\r\n"
        assert wire.begin(box).say(data, 2) == [250, 221]
    assert [m["subject"] for m in pw.messages(box)] == ["One"]


def test_dots_long_lines_and_empty_messages_arrive_whole_under_a_received_header(pw, box):
    body = b"Subject: Dots\r\n\r\n.\r\n..two\r\n" + b"x" * 200_000 + b".\r\n"
    pw.deliver(box, raw=b"\xef\xbb\xbf" + body)
    trace, rest = raw_of(pw, box).split(b"Return-Path: <dana@example.org>\r\n", 1)
    assert trace.startswith(b"Received: from client.example.org ([127.0.0.1])") and rest == body
    with Wire(pw) as wire:
        assert wire.begin(box).say(b".\r\n") == 250


def test_the_size_limit_is_exact_and_the_connection_goes_on(pw, box):
    head = b"Content-Type: application/octet-stream\r\n\r\n"
    fits = head + b"x" * (MAX_MESSAGE_BYTES - len(head) - 2)
    with Wire(pw) as wire:
        assert wire.begin(box).say(fits + b"x\r\n.\r\n") == 552
        assert wire.begin(box).say(fits + b"\r\n.\r\n") == 250
    assert len(pw.messages(box, view="summary")) == 1


def test_it_relays_for_nobody_takes_postmaster_and_tires_of_errors(pw, box):
    with pw.smtp() as smtp:
        smtp.ehlo()
        smtp.mail("")
        assert [smtp.rcpt(to)[0] for to in ("Postmaster", "postmaster@postwicket.example")] == [
            250
        ] * 2
        assert {smtp.rcpt(box["address"])[0] for _ in range(limits.RECIPIENTS)} == {250, 452}
        smtp.rset()
        smtp.mail("a@example.org")
        assert {smtp.rcpt("postmaster@example.net")[0] for _ in range(limits.ERRORS)} == {550}
        assert smtp.getreply()[0] == 421
        smtp.close()
    assert (
        pw.call("GET", "/v1/audit", ref="postmaster@example.net")["data"][0]["action"]
        == "smtp.refused"
    )
    assert pw.refusal("POST", "/v1/inboxes", {"username": "postmaster"}, key=pw.key())[0] == 403


def test_one_peer_has_a_limit_and_idle_connections_give_way_then_time_out(start):
    pw = start(dev=False)
    with ExitStack() as stack:
        held = [stack.enter_context(Wire(pw)) for _ in range(limits.CONNECTIONS_PER_PEER + 1)]
        assert (held[-2].greeting, held[-1].greeting) == (220, 421)
        assert stack.enter_context(Wire(pw, source="127.0.0.2")).greeting == 220
        pw.advance(10)
        assert pw.deliver(pw.inbox())["status"] == "received"
        pw.advance(400)
        assert {wire.say(b"") for wire in held[:-1]} == {421}


def test_starttls_protects_the_session(start, tmp_path):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "tls.pem"
    )
    pw, context = start(tls_cert=tmp_path / "tls.pem"), ssl.create_default_context()
    authority.configure_trust(context)
    box = pw.inbox()
    with pw.smtp() as smtp:
        smtp.starttls(context=context)
        smtp.sendmail("zoë@example.org", [box["address"]], mail(box["address"]), ["SMTPUTF8"])
        assert "auth" not in smtp.esmtp_features
    assert b"with ESMTPS;" in raw_of(pw, box)


def test_only_a_named_balancer_may_state_the_senders_address(start):
    pw, line = start(proxy_protocol="127.0.0.2"), b"PROXY TCP4 192.0.2.7 127.0.0.1 4000 25\r\n"
    box = pw.inbox()
    with Wire(pw, line, source="127.0.0.2") as wire:
        assert wire.begin(box).say(b"Subject: Hi\r\n.\r\n") == 250
    assert b"[192.0.2.7]" in raw_of(pw, box)
    with Wire(pw) as wire:
        assert wire.say(line) == 500


@pytest.fixture
def zone():
    with Dns() as dns:
        dns.set("shop.test", "TXT", "v=spf1 ip4:192.0.2.1 -all")
        dns.set("_dmarc.shop.test", "TXT", "v=DMARC1; p=reject")
        yield dns


def test_with_no_domain_nothing_is_looked_up(start, zone):
    pw = start(dns=zone.address)
    assert pw.deliver(pw.inbox())["authentication"] == {"verdict": "unverified"}
    assert zone.asked == []


def test_a_forged_sender_gains_nothing_and_a_forwarded_signature_passes(start, zone):
    pw = start(domain="ours.test", dns=zone.address)
    box, (key, record) = pw.inbox(), new_dkim_key()
    zone.set("s._domainkey.shop.test", "TXT", record)
    claim = {"authentication_results": "ours.test; dmarc=pass header.from=shop.test"}
    raw = mail(box["address"], "Your verification code is 660912.", sender="a@shop.test", **claim)
    assert pw.deliver(box, raw=raw, mail_from="a@shop.test")["labels"] == ["spf-fail", "dmarc-fail"]
    ask = ("GET", f"/v1/inboxes/{box['id']}/verification")
    assert pw.call(*ask, since=box["created_at"], timeout=0) == {"data": None}
    assert pw.call(*ask, since=box["created_at"], include_unauthenticated=True)["data"][
        "auth_failed"
    ]
    assert "dmarc-fail" in pw.deliver(box, sender="boss@ours.test")["labels"]

    pw.client().lists.create(direction="receive", kind="allow", pattern="shop.test")
    assert "blocked" in pw.deliver(box, sender="a@shop.test", mail_from="a@shop.test")["labels"]
    forwarded = pw.deliver(box, raw=sign(raw, "shop.test", "s", key), mail_from="a@shop.test")
    assert (forwarded["authentication"]["verdict"], forwarded["labels"]) == ("pass", [])


def test_a_dns_failure_is_451_and_a_named_relay_is_believed(start, zone):
    zone.fail("shop.test")
    pw = start(domain="ours.test", dns=zone.address, trusted_relays="127.0.0.2")
    box = pw.inbox()
    raw = mail(
        box["address"],
        sender="a@shop.test",
        authentication_results="relay.test; dmarc=pass header.from=shop.test",
    )
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        pw.deliver(box, raw=raw, mail_from="a@shop.test")
    assert refusal.value.smtp_code == 451 and pw.messages(box) == []
    with Wire(pw, source="127.0.0.2") as wire:
        assert wire.begin(box).say(raw + b".\r\n") == 250
    assert pw.messages(box)[0]["authentication"]["verdict"] == "pass"
