from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postwicket.errors import Error
from postwicket.triage.rules import CONDITIONS, parse_rule, read_rules
from rigs.triage import BILL, DINNER, FACTS, NEWSLETTER, QUESTION, Desk, why

RULE = '[[rule]]\nfrom = "example.org"\naction = "escalate"\n'


def test_a_rule_applies_until_it_is_removed(pw):
    desk = Desk(pw)
    rule = desk.rule(action="escalate", list="Weekly.Garden.example", name="Roses")
    assert "Your rule “Roses” escalates it." in why(desk.get(NEWSLETTER))
    assert rule in pw.call("GET", "/v1/triage/rules")["data"]
    pw.call("DELETE", f"/v1/triage/rules/{rule['id']}")
    assert desk.outcome(NEWSLETTER) == "filed"


def test_a_filing_rule_spares_high_stakes_and_forgeries_unless_it_says_so(pw):
    desk = Desk(pw)
    desk.rule(action="file", **{"from": "Dana <DANA@example.org>"})
    assert [desk.outcome(DINNER), desk.outcome(BILL)] == ["filed", "escalated"]
    desk.rule(action="file", subject="INVOICE", even_high_stakes=True)
    assert [desk.outcome(BILL), desk.outcome(BILL, auth="fail")] == ["filed", "escalated"]


def test_the_most_cautious_rule_wins(pw):
    desk = Desk(pw)
    desk.rule(action="escalate", text="cooking")
    desk.rule(action="file", subject="dinner")
    assert desk.outcome(DINNER) == "escalated"


def test_a_rule_can_forbid_automatic_replies(pw):
    desk = Desk(pw, FACTS, auto_reply=True)
    desk.rule(action="never_auto_reply", **{"from": "@example.org"})
    assert desk.outcome(QUESTION, sender="dana+x@mail.example.org") == "drafted"


def test_an_agent_cannot_touch_rules(pw):
    rule = {"action": "file", "subject": "a"}
    assert pw.refusal("POST", "/v1/triage/rules", rule, key=pw.key())[0] == 403
    assert pw.refusal("GET", "/v1/triage/rules", key=pw.key())[0] == 403


def test_a_file_is_read_again_and_a_mistake_in_it_stops_automatic_replies(start):
    pw = start()
    desk, file = Desk(pw, FACTS, auto_reply=True), pw.data / "rules.toml"
    file.write_text(RULE)
    assert desk.outcome(DINNER) == "escalated"
    file.write_text(RULE.replace("from", "form"))
    assert desk.outcome(DINNER) == "escalated"
    assert desk.outcome(QUESTION, sender="lee@example.net") == "drafted"
    assert "`form`" in pw.call("GET", "/v1/triage/rules")["problem"]
    with pytest.raises(Error, match="Did you mean `from`"):
        pw.restart()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (RULE + RULE.replace("escalate", "reply"), "rule 2: `action`"),
        (RULE.replace('"example.org"', '"a b"'), "rule 1: `from`"),
        (RULE.replace('"example.org"', "[]"), "rule 1: `from`"),
        (RULE + "subject = 5", "rule 1: `subject`"),
        (RULE.replace("[[rule]]", "[[rules]]"), "`rules`"),
        (RULE.replace("[[rule]]", "[rule]"), "`rule`"),
        ('[[rule]]\naction = "file"', "at least one"),
        (RULE + "subject = hello", "line 4"),
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, text, named):
    (path := tmp_path / "rules.toml").write_text(text)
    with pytest.raises(Error, match=named):
        read_rules(path)


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    (clean := tmp_path / "a.toml").write_text(RULE)
    typed = '\ufeff[[rule]]\r\nFrom = " *@Example.ORG "\r\nAction = "Escalate"\r\n'
    (saved := tmp_path / "b.toml").write_bytes(typed.encode())
    assert read_rules(saved) == read_rules(clean)


@given(st.sampled_from(CONDITIONS), st.text() | st.integers() | st.lists(st.text() | st.none()))
def test_any_value_gives_a_rule_that_reads_back_the_same_or_our_error(key, value):
    rule = None
    with suppress(Error):
        rule = parse_rule({"action": "file", key: value})
    assert rule is None or parse_rule(rule.to_json()) == rule
