import hashlib

import pytest
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given, settings
from hypothesis import strategies as st

from postwicket.errors import Error
from postwicket.mailauth.canonical import Signable
from postwicket.mailauth.signing import sign
from rigs.dkim import verifier

HEAD = "From: Zoë <me@ours.test>\r\nTo: a@example.org,\r\n\tb@example.org\r\nSubject:  Hi \r\n\r\n"


@pytest.fixture
def verify(zone, key):
    zone.set("s1._domainkey.ours.test", "TXT", key[1])
    return verifier(zone)


@pytest.mark.parametrize("body", ["", "Hello\r\n", "\r\n a \t b  \r\n.\r\nünë\r\n \r\n\r\n"])
def test_an_independent_verifier_accepts_our_signature(verify, key, body):
    assert verify(sign((HEAD + body).encode(), "Ours.Test", "s1", key[0])) == b"pass"


@pytest.mark.parametrize("added", [b"From: x@ours.test", b"Reply-To: x@example.org", b"Subject: !"])
def test_no_header_can_be_added_to_what_we_signed(verify, key, added):
    assert verify(added + b"\r\n" + sign(HEAD.encode(), "ours.test", "s1", key[0])) == b"fail"


def test_bad_arguments_are_refused(key):
    good = {"raw": HEAD.encode(), "domain": "ours.test", "selector": "s1", "private_pem": key[0]}
    for bad in [
        {"raw": b"no mail"},
        {"domain": "a; l=0"},
        {"selector": "s\n"},
        {"private_pem": ""},
    ]:
        with pytest.raises(Error):
            sign(**good | bad)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b" ", b"\t", b" " * 9, b"a", b"\r\n", b"\r\n\r\n", b"\x0b"])))
def test_the_canonical_body_is_dkimpys_wherever_it_is_cut(pieces):
    body = b"".join(pieces) + b"\r\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("postwicket.mailauth.canonical.CHUNK", 3)
        for algorithm in (Simple, Relaxed):
            expected = algorithm.canonicalize_body(body)
            found = Signable(HEAD.encode() + body).body_digest(algorithm is Relaxed)
            assert found == (hashlib.sha256(expected).digest(), len(expected))
