from rigs.triage import BILL, DINNER, FACTS, NEWSLETTER, QUESTION, Desk, why

NEXT_ISSUE = NEWSLETTER | {"text": "In this issue: mulching roses and bulbs for spring."}


def undo(desk, message):
    return desk.pw.call("DELETE", f"/v1/messages/{message['id']}/correction")


def test_a_correction_decides_similar_mail_until_it_is_undone(pw):
    desk = Desk(pw)
    first = desk.get(NEWSLETTER)
    assert desk.correct(first, "escalate")["triage"]["outcome"] == "escalated"
    assert [item["id"] for item in desk.queue()] == [first["id"]]
    assert "You corrected similar mail" in why(desk.get(NEXT_ISSUE))
    assert [desk.outcome(DINNER), Desk(pw).outcome(NEXT_ISSUE)] == ["drafted", "filed"]
    assert undo(desk, first)["triage"] == first["triage"]
    assert first["id"] not in [item["id"] for item in desk.queue()]
    assert desk.outcome(NEXT_ISSUE) == "filed"


def test_undoing_brings_back_the_draft_with_its_edits(pw):
    desk = Desk(pw)
    message = desk.get(DINNER)
    pw.call("PATCH", f"{desk.path}/drafts/{desk.drafts()[0]['id']}", {"text": "Gladly."})
    desk.correct(message, "escalate")
    desk.correct(message, "file")
    assert desk.queue() == []
    assert undo(desk, message)["triage"] == message["triage"]
    assert [draft["text"] for draft in desk.drafts()] == ["Gladly."]


def test_high_stakes_are_lowered_only_for_the_same_authenticated_sender(pw):
    desk = Desk(pw)
    desk.correct(desk.get(BILL, auth="pass"), "file")
    assert desk.outcome(BILL, auth="pass") == "filed"
    assert "not authenticated" in why(desk.get(BILL))
    assert desk.outcome(BILL, auth="fail") == "escalated"
    assert desk.outcome(BILL, auth="pass", sender="lee@example.net") == "escalated"


def test_no_correction_gets_high_stakes_answered(pw):
    desk = Desk(pw, FACTS, auto_reply=True)
    grave = QUESTION | {"text": "What are your opening hours? Invoice 7 is overdue, please pay."}
    assert desk.correct(desk.get(grave, auth="pass"), "reply")["triage"]["outcome"] == "drafted"
    assert desk.outcome(grave, auth="pass") == "escalated"
    assert desk.sent() == []


def test_only_a_person_corrects(pw):
    path = f"/v1/messages/{Desk(pw).get(BILL)['id']}/correction"
    assert pw.refusal("PUT", path, {"action": "file"}, key=pw.key())[0] == 403
    assert pw.refusal("DELETE", path) == (404, "not_found")


def test_trust_takes_both_a_history_and_authentication(pw):
    desk = Desk(pw)

    def sender(auth):
        return pw.call("GET", f"/v1/messages/{desk.get(DINNER, auth=auth)['id']}/sender")

    assert sender("pass")["trust"] == "This is the first mail from this address."
    note = {"to": "dana@example.org", "subject": "Hi", "text": "Hi."}
    pw.call("POST", f"{desk.path}/messages/send", note)
    assert [sender(auth)["trusted"] for auth in ("unverified", "fail")] == [False, False]
    known = sender("pass")
    assert known["trusted"] and "you have written to them once" in known["trust"]
    assert (known["received"], known["outcomes"]) == (3, {"drafted": 3})
