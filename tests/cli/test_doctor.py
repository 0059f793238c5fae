import json

from rigs.dns import Dns
from rigs.programs import free_port
from rigs.relay import Relay


def findings(pw, *arguments, **settings):
    env = {f"POSTWICKET_{name.upper()}": str(value) for name, value in settings.items()}
    done = pw.cli("doctor", "--json", *arguments, env=env, check=False)
    found = json.loads(done.stdout)
    assert done.returncode == any(one["state"] == "FAIL" for one in found)
    return found


def test_a_working_server_passes(pw):
    ports = {"http": pw.room.settings.http, "smtp": pw.room.settings.smtp}
    with Relay() as relay, Dns() as zone:
        found = findings(pw, outbound=relay.url, dns=zone.address, **ports)
    states = [(one["area"], one["state"]) for one in found if one["area"] in ("ports", "sending")]
    assert states == [("ports", "ok"), ("ports", "ok"), ("sending", "ok")]


def test_each_failure_says_how_to_fix_it(start, tmp_path):
    pw = start()
    with Dns() as zone:
        found = findings(
            pw,
            http=f"127.0.0.1:{pw.smtp_port}",
            smtp=f"127.0.0.1:{free_port()}",
            domain="ours.test",
            dns=zone.address,
            outbound=f"smtp://127.0.0.1:{free_port()}",
            tls_cert=tmp_path / "absent.pem",
            encoder=tmp_path,
        )
    failed = {one["area"]: one["message"] for one in found if one["state"] == "FAIL"}
    assert set(failed) == {"ports", "tls", "dns", "sending", "models"}
    assert "--http" in failed["ports"] and "A record" in failed["dns"]
    assert any("Publish: ours.test. 3600 IN MX 10 ours.test." in one["message"] for one in found)
