import smtplib

import dns.zone
import pytest

from postwicket.store.domains import domains
from rigs.dkim import verifier
from rigs.dns import Dns
from rigs.programs import until
from rigs.relay import Relay


@pytest.fixture
def zone():
    with Dns() as running:
        yield running


def publish(zone, text):
    """Import a zone file as a DNS provider would."""
    for name, records in dns.zone.from_text(
        text, ".", relativize=False, check_origin=False
    ).iterate_rdatasets():
        values = [
            b"".join(r.strings).decode() if hasattr(r, "strings") else str(r) for r in records
        ]
        zone.set(str(name), records.rdtype.name, *values)


def sent_through(pw, relay, box):
    relay.accepted.clear()
    pw.client().messages.send(box["id"], to="kim@example.net", subject="Grüße", text="Hello.")
    return until(lambda: relay.accepted)[0].raw


def test_a_domain_is_verified_signs_its_mail_and_rotates_its_key(start, zone):
    verify = verifier(zone)
    with Relay() as relay:
        pw = start(dns=zone.address, outbound=relay.url)
        client = pw.client()
        id = client.domains.create(" Mail.Acme.test. ")["id"]
        assert client.domains.verify(id)["status"] == "pending"
        assert pw.refusal("POST", "/v1/inboxes", {"domain": "mail.acme.test"})[0] == 400
        publish(zone, client.domains.zone_file(id)["content"])
        domain = client.domains.verify(id)
        assert (domain["status"], {r["status"] for r in domain["records"]}) == ("verified", {"ok"})
        box = pw.inbox(domain="mail.acme.test")
        assert verify(sent_through(pw, relay, box)) == b"pass"

        coming = client.domains.rotate_dkim(id)["dkim"]["next"]["selector"]
        assert pw.refusal("POST", f"/v1/domains/{id}/dkim/activate") == (
            409,
            "dkim_record_not_found",
        )
        assert coming.encode() not in sent_through(pw, relay, box)
        publish(zone, pw.cli("domains", "rotate", "mail.acme.test").stdout)
        assert (
            client.domains.activate_dkim(id)["dkim"]["previous"]["selector"]
            == domain["dkim"]["selector"]
        )
        raw = sent_through(pw, relay, box)
        assert coming.encode() in raw and verify(raw) == b"pass"
    assert "PRIVATE" not in str(pw.run(pw.room.db.read(domains.all)))

    zone.set("mail.acme.test", "MX")
    pw.advance(3601)
    until(lambda: client.domains.get(id)["status"] == "failed")
    assert pw.deliver(box)["authentication"]["spf"] == "none"
    assert pw.refusal("DELETE", f"/v1/domains/{id}") == (409, "domain_in_use")
    client.domains.delete(id, force=True)
    assert client.inboxes.list()["data"] == []


def test_the_configured_domain_signs_at_once_and_can_have_a_catch_all(start, zone):
    with Relay() as relay:
        pw = start(domain="ours.test", dns=zone.address, outbound=relay.url)
        box = pw.inbox(username="rest")
        raw = sent_through(pw, relay, box)
    publish(zone, pw.cli("domains", "add", "ours.test").stdout)
    assert verifier(zone)(raw) == b"pass"
    assert "is verified" in pw.cli("domains", "verify", "ours.test").stdout
    stray = box | {"address": "anyone@ours.test"}
    with pytest.raises(smtplib.SMTPRecipientsRefused):
        pw.deliver(stray)
    pw.cli("domains", "catch-all", "ours.test", "rest")
    assert pw.deliver(stray)["to"] == ["anyone@ours.test"]
