import subprocess

import trustme

from rigs.dns import Dns
from rigs.postfix import postfix
from rigs.programs import free_port, need, until


def swaks(port, *options):
    command = [
        need("swaks", "apt-get install swaks"),
        "--server",
        f"127.0.0.1:{port}",
        "--helo",
        "c.test",
    ]
    return subprocess.run(
        [*command, *options], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def test_swaks_pipelines_and_is_refused_a_relay(pw, box):
    sent = swaks(
        pw.smtp_port, "--pipeline", "-f", "a@shop.test", "-t", box["address"], "--body", ".dot"
    )
    assert sent.returncode == 0, sent.stdout
    assert pw.messages(box)[0]["extracted_text"] == ".dot"
    assert "550 5.1.1" in swaks(pw.smtp_port, "-f", box["address"], "-t", "kim@example.net").stdout


def test_postfix_delivers_over_tls_passes_spf_and_its_bounce_is_understood(start, tmp_path):
    trustme.CA().issue_cert("ours.test").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "tls.pem"
    )
    ours = free_port()
    with Dns() as zone, postfix(ours) as theirs:
        zone.set("shop.test", "TXT", "v=spf1 ip4:127.0.0.1 -all")
        pw = start(
            smtp=f"127.0.0.1:{ours}",
            domain="ours.test",
            dns=zone.address,
            tls_cert=tmp_path / "tls.pem",
            outbound=f"smtp://127.0.0.1:{theirs}",
        )
        box = pw.inbox()
        assert swaks(theirs, "-f", "a@shop.test", "-t", box["address"]).returncode == 0
        (message,) = until(lambda: pw.messages(box))
        assert message["authentication"]["verdict"] == "pass"
        assert "with ESMTPS" in message["headers"]["received"][0]

        # Postfix accepts this, tries to pass it to us, is refused, and writes a bounce.
        sent = pw.client().messages.send(box["id"], to="gone@example.net", subject="Hi", text="Hi")
        pw.message_when(sent["id"], lambda m: m["status"] == "bounced")
    assert [one["address"] for one in pw.call("GET", "/v1/suppressions")["data"]] == [
        "gone@example.net"
    ]
