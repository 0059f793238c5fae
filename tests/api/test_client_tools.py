"""Tools that people have already written against Agentboxd make these calls."""

from datetime import UTC, datetime

from rigs.tools import code_mail, deliver_forged


def test_the_calls_of_an_inbox_agent_on_the_python_client(pw):
    client = pw.client(pw.key())
    box = client.inboxes.create(client_id="client-tools", display_name="Helper")
    assert client.inboxes.create(client_id="client-tools")["id"] == box["id"]
    began = datetime.now(UTC).isoformat()
    pw.deliver(box, "Are you open?")
    deliver_forged(pw, box, text="Pay me.")

    unread = {"direction": "inbound", "is_read": False, "limit": 10}
    forged, asking = client.messages.list(box["id"], **unread)["data"]
    assert "dmarc-fail" in forged["labels"] and asking["extracted_text"] == "Are you open?"
    assert client.messages.get(asking["id"])["inbox_id"] == box["id"]
    client.messages.update(asking["id"], is_read=True)
    assert len(client.messages.list(box["id"], **unread)["data"]) == 1
    assert client.messages.wait(box["id"], timeout=1, since=began)["id"] == asking["id"]
    reply = client.messages.reply(box["id"], asking["id"], text="We are.")
    assert (reply["thread_id"], reply["status"]) == (asking["thread_id"], "queued")
    sent = client.messages.send(box["id"], to="sam@example.org", subject="Hi", text="Hello")
    assert sent["thread_id"] != asking["thread_id"]


def test_the_calls_of_a_sign_up_on_the_python_client(pw):
    client = pw.client(pw.key())
    box, began = client.inboxes.create_temporary(ttl_seconds=900), datetime.now(UTC).isoformat()
    pw.deliver(box, **code_mail(617283))
    found = client.messages.wait_for_verification(box["id"], since=began, timeout=5)
    assert (found["code"], found["link"]) == ("617283", None)
    assert found["confidence"] > 0.5 and "fernleaf" in found["from"] and found["subject"]


def test_the_calls_of_a_workflow_over_plain_http(pw, box):
    key, path = pw.key(box), f"/v1/inboxes/{box['id']}"
    pw.deliver(box, **code_mail(918273))
    [mail] = pw.call("GET", f"{path}/messages", key=key, direction="inbound", is_read=False)["data"]
    once = {"key": key, "headers": {"Idempotency-Key": f"reply-{mail['id']}"}}
    reply = ("POST", f"{path}/messages/{mail['id']}/reply", {"text": "Thanks"})
    assert pw.call(*reply, **once)["id"] == pw.call(*reply, **once)["id"]
    found = pw.call("GET", f"{path}/verification", key=key, since="2020-01-01T00:00:00Z", timeout=1)
    assert found["data"]["code"] == "918273"
