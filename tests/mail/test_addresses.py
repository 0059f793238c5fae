from email.utils import parseaddr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postwicket.errors import Error
from postwicket.mail.addresses import base_address, matches, parse_addresses, show
from postwicket.mail.records import Address


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("  Dana@Example.TEST\n", [("dana@example.test", None)]),
        ('"Doe, Jane" <j@x.example>', [("j@x.example", "Doe, Jane")]),
        ("a@x.test; Bo B. <b@x.test>,", [("a@x.test", None), ("b@x.test", "Bo B.")]),
        (["a@x.test", "A@x.test"], [("a@x.test", None)]),
        ("mailto:o'neil+x@x.test", [("o'neil+x@x.test", None)]),
        ("Zoë <zoë@bücher.example>", [("zoë@xn--bcher-kva.example", "Zoë")]),
        ("", []),
    ],
)
def test_addresses_as_people_type_them(typed, found):
    assert parse_addresses(typed) == found


@pytest.mark.parametrize(
    "typed",
    [
        *("dana", "dana@", "@x.test", "a@x", "a@@x.test", "a..b@x.test", "a@x..test", "<>"),
        *("a@x.test b@x.test", "a@x.test Bo <b@x.test>", "<a@x.test> <b@x.test>"),
        *(
            "jane doe@x.test",
            "a@x.test Bo",
            "a@x.test.\u200b\ud800",
            "a\u200b@x.test",
            "team:;",
            "jane:doe@x.test",
        ),
        *("a@x.test\r\nBcc: b@x.test", "Doe, Jane <j@x.test>", "=?utf-8?q?a?=@x.test"),
        *("Bo <b@x.test> a@x.test", 'a@x.test "Bo" <b@x.test>', "a(b@x.test", "a@x.test: b@x.test"),
    ],
)
def test_anything_that_could_reach_the_wrong_person_is_refused(typed):
    with pytest.raises(Error) as refusal:
        parse_addresses(typed)
    assert refusal.value.status == 400


def test_a_refusal_names_the_bad_value():
    with pytest.raises(Error, match="'oops'"):
        parse_addresses(["a@x.test", "oops"])


def test_show_uses_real_characters():
    assert show(Address("z@x.test", "Zoë Ng")) == "Zoë Ng <z@x.test>"
    assert show(Address("z@x.test")) == "z@x.test"


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.text('ab"\\<>@,;:()[]. \r\né'))
def test_no_name_can_pass_for_the_address(name):
    shown = show(Address("true@x.test", name))
    assert parseaddr(shown)[1] == "true@x.test"
    assert [found.address for found in parse_addresses(shown)] == ["true@x.test"]


def test_base_address_drops_case_and_tag():
    assert base_address("Dana+a+b@X.test") == "dana@x.test"
    assert base_address("+1555@x.test") == "+1555@x.test"


@pytest.mark.parametrize(
    ("pattern", "address", "expected"),
    [
        (" A@x.test", "a@X.test", True),
        ("a@x.test", "a@sub.x.test", False),
        ("@x.test", "a@sub.x.test", True),
        ("x.test", "a@x.test.", True),
        ("x.test", "a@evilx.test", False),
        ("x.test", '"a@x.test"@evil.test', False),
        ("bücher.example", "a@xn--bcher-kva.example", True),
        ("", "a@x.test", False),
    ],
)
def test_matches(pattern, address, expected):
    assert matches(pattern, address) is expected
