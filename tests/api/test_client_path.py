"""The main job, driven by the real `agentboxd` client."""

from rigs.server import mail


def test_mail_comes_in_and_the_answer_reaches_another_inbox(pw):
    client = pw.client(pw.key())
    asker, helper = client.inboxes.create(), client.inboxes.create(display_name="Helper")
    client.messages.send(asker["id"], to=helper["address"], subject="Hours", text="When?")

    question = client.messages.wait(helper["id"], since=helper["created_at"])
    assert (question["extracted_text"], question["channel"]) == ("When?", "agent")
    sent = client.messages.reply(helper["id"], question["id"], text="At nine.")
    assert (sent["status"], sent["thread_id"]) == ("queued", question["thread_id"])

    answer = client.messages.wait(asker["id"], since=asker["created_at"])
    assert answer["from"] == f"Helper <{helper['address']}>"
    thread = client.threads.get(answer["thread_id"])
    assert [m["subject"] for m in thread["messages"]] == ["Hours", "Re: Hours"]
    assert pw.message_when(sent["id"], lambda m: m["status"] == "delivered")["sent_at"]
    assert [m["id"] for m in client.search("nine", inbox_id=asker["id"])["data"]] == [answer["id"]]


def test_dev_inbound_takes_mail_with_no_key_and_yields_its_code(pw, box):
    raw = mail(box["address"], "Your verification code is 482913.", subject="Confirm your email")
    assert pw.http.post("/dev/inbound", content=raw).is_success
    found = pw.client().messages.wait_for_verification(box["id"], since=box["created_at"])
    assert found["code"] == "482913"


def test_openapi_describes_every_route(pw):
    paths = pw.http.get("/openapi.json").json()["paths"]
    assert "202" in paths["/v1/inboxes/{inbox_id}/messages/send"]["post"]["responses"]
    assert not [p for p, item in paths.items() for op in item.values() if "422" in op["responses"]]
