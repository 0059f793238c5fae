import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postwicket.mailauth.records import UNVERIFIED, Authentication
from postwicket.mailauth.results import Reporter, from_results_header, reporter_for

GMAIL, MICROSOFT = reporter_for("imap.gmail.com"), reporter_for("Outlook.Office365.com")
ICLOUD, FASTMAIL = reporter_for("imap.mail.me.com"), reporter_for("imap.fastmail.com")
GOOD = "spf=pass smtp.mailfrom=a@shop.test; dkim=pass header.d=shop.test; dmarc=pass"
SOFT = "spf=softfail smtp.mailfrom=a@shop.test"


def judge(reporter, *values, sender="ann@shop.test", **options):
    headers = "".join(f"Authentication-Results: {value}\r\n" for value in values)
    return from_results_header(f"{headers}From: {sender}\r\n\r\nHi".encode(), reporter, **options)


@pytest.mark.parametrize(
    ("reporter", "values"),
    [
        (
            GMAIL,
            [
                'mx.google.com;\r\n dkim=pass header.i=@shop.test header.s=s1 header.b="a/b=";\r\n'
                " spf=pass (google.com: domain of b=1@shop.test designates 192.0.2.1 as permitted"
                ' sender) smtp.mailfrom="b=1@shop.test";\r\n'
                " dmarc=pass (p=REJECT sp=REJECT dis=NONE) header.from=shop.test"
            ],
        ),
        (
            MICROSOFT,
            [
                "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=shop.test; dkim=pass (signature"
                " was verified) header.d=shop.test;dmarc=pass action=none"
                " header.from=shop.test;compauth=pass reason=100"
            ],
        ),
        (
            ICLOUD,
            [
                "bimi.icloud.com; bimi=none",
                "dmarc.icloud.com; dmarc=pass header.from=shop.test",
                "dkim-verifier.icloud.com; dkim=pass (2048-bit key) header.d=shop.test",
                "spf.icloud.com; spf=pass (spf.icloud.com: ok) smtp.mailfrom=a@shop.test",
            ],
        ),
        (FASTMAIL, ["mx1.messagingengine.com; x-ptr=pass", f"mx1.messagingengine.com; {GOOD}"]),
        (Reporter("Relay.Test"), ["relay.test 1; " + GOOD.upper().replace("=", " (a (b)) = ")]),
    ],
)
def test_each_providers_form_is_read(reporter, values):
    assert judge(reporter, *values) == Authentication(
        "pass", "pass", "pass", ("shop.test",), "pass"
    )


@pytest.mark.parametrize(
    ("reporter", "values"),
    [
        (None, [f"mx.test; {GOOD}"]),
        (GMAIL, [f"mx.google.com; {SOFT}", f"mx.google.com; {GOOD}"]),
        (GMAIL, ["mx.google.com; none", f"mx.google.com; {GOOD}"]),
        (GMAIL, ["other.test; none", f"mx.google.com; {GOOD}"]),
        (GMAIL, [f"mx.google.com.evil.test; {GOOD}"]),
        (GMAIL, [GOOD]),
        (MICROSOFT, [SOFT, GOOD]),
        (MICROSOFT, [f"{SOFT}; dmarc=bestguesspass"]),
        (FASTMAIL, [f"mx1.messagingengine.com; {SOFT}", f"mx1.messagingengine.com; {GOOD}"]),
        (ICLOUD, [f"spf.icloud.com; {SOFT}", f"spf.icloud.com; {GOOD}", f"x.icloud.com; {GOOD}"]),
        (GMAIL, ['mx.google.com; spf=none smtp.mailfrom="a;dmarc=pass b"@evil.test']),
        (GMAIL, ['mx.google.com; spf=none (domain of "a);dmarc=pass ("@evil.test) x=y']),
        (GMAIL, ["mx.google.com; spf=none (domain of a);dmarc=pass @evil.test) x=y"]),
        (GMAIL, ["mx.google.com; spf=none smtp.mailfrom==?utf-8?q?=3Bdmarc=3Dpass_?=@evil.test"]),
        (GMAIL, ['mx.google.com; dkim=pass header.i="a@shop.test"@evil.test']),
        (GMAIL, ["mx.google.com; dmarc=pass header.from=evil.test"]),
        (GMAIL, ["mx.google.com; spf=pass smtp.helo=shop.test"]),
    ],
)
def test_what_a_sender_can_write_does_not_pass(reporter, values):
    assert judge(reporter, *values).verdict == "unverified"


def test_the_rules_are_those_of_our_own_checks():
    assert judge(MICROSOFT, "spf=pass smtp.mailfrom=mail.shop.test").verdict == "pass"
    assert judge(MICROSOFT, "spf=fail; dkim=pass header.d=shop.test").verdict == "pass"
    assert judge(MICROSOFT, "spf=fail; dkim=pass header.d=esp.test").verdict == "fail"
    assert judge(MICROSOFT, f"{SOFT}; dmarc=fail", GOOD).verdict == "fail"
    assert judge(MICROSOFT, GOOD, sender="a@shop.test, b@bank.test").verdict == "fail"
    assert judge(MICROSOFT, SOFT, own_domains=["shop.test"]).verdict == "fail"


def test_without_a_trusted_header_nothing_is_known():
    assert judge(GMAIL) == UNVERIFIED
    assert reporter_for("imap.notgmail.com") is None


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'();="\\ @.', "spf", "dkim", "pass", "header.d", "x.test"])))
def test_no_header_raises_or_passes_without_naming_the_author(pieces):
    assert judge(MICROSOFT, "".join(pieces)).verdict == "unverified"
