from concurrent.futures import ThreadPoolExecutor

from postwicket.clock import HOUR, SECOND
from rigs.server import ORDERS
from rigs.tools import Kit, code_mail


def letter(text, to="dana@example.org"):
    return {"to": to, "subject": "Hello", "text": text}


def queue(pw, box):
    return pw.call("GET", "/v1/queue", inbox_id=box["id"])["data"]


def test_parallel_sends_cannot_outrun_the_budget(pw, box, kit):
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda n: kit.call("send_email", letter(f"No. {n}")), range(10)))
    assert sum(not result.is_error for result in results) == 3
    assert len(pw.messages(box, direction="outbound")) == 3


def test_only_an_accepted_send_is_charged_and_a_new_run_has_a_new_budget(pw, box):
    kit = Kit(pw, box, max_sends=1)
    pw.deliver(box, **code_mail(593817))
    assert kit.refusal("send_email", **letter("Hi", "nobody@postwicket.example"))
    assert kit.refusal("send_email", **letter("Hi", "not an address"))
    assert kit.refusal("send_email", **letter("It is 593817"))["draft_id"]
    kit.use("send_email", **letter("One"))
    assert "create_draft" in kit.refusal("send_email", **letter("Two"))["message"]
    kit.new_run()
    kit.use("send_email", **letter("Two"))


def test_a_retry_sends_once_and_a_different_reply_goes_through(pw, box):
    kit, id = Kit(pw, box, max_sends=2), pw.deliver(box)["id"]
    with ThreadPoolExecutor(4) as pool:
        tries = pool.map(lambda _: kit.use("reply_to_email", message_id=id, text="Yes"), range(4))
    assert len({one["id"] for one in tries}) == 1
    kit.use("reply_to_email", message_id=id, text="And no")
    assert "not sent again" in kit.use("reply_to_email", message_id=id, text="Yes")["note"]
    assert len(pw.messages(box, direction="outbound")) == 2
    assert kit.use("list_messages")["messages"] == []


def test_a_retry_of_a_held_send_leaves_one_draft(pw, box, kit):
    pw.call("PATCH", f"/v1/inboxes/{box['id']}", {"approval": "all"})
    first, second = (kit.refusal("send_email", **letter("Hi")) for _ in range(2))
    assert first == second and "awaits a person" in first["message"]
    assert [item["id"] for item in queue(pw, box)] == [first["draft_id"]]


def test_a_model_with_the_owners_key_is_still_held(pw, box):
    pw.deliver(box, **code_mail(804216))
    refusal = Kit(pw, box, pw.owner_key).refusal("send_email", **letter("It is 804216"))
    assert refusal["code"] == "held_for_review"


def test_a_run_that_may_not_send_can_still_draft(pw, box):
    for kit in (Kit(pw, box, max_sends=0), Kit(pw, box, pw.key(permissions=["drafts_only"]))):
        assert not any(tool.sends for tool in kit.tools)
        assert kit.refusal("send_email", **letter("Hi"))
        assert kit.use("create_draft", **letter("Hi")) == kit.use("create_draft", **letter("Hi"))
    assert len(queue(pw, box)) == 2 and not pw.messages(box)


def test_with_no_run_the_budget_and_retries_go_by_the_hour(start):
    pw = start()
    kit = Kit(pw, pw.inbox(), max_sends=1, run="")
    pw.advance((HOUR - pw.room.now() % HOUR) / SECOND + 3600 - 120)
    first = kit.use("send_email", **letter("Report"))
    pw.advance(240)  # Into the next hour by the clock.
    assert kit.use("send_email", **letter("Report"))["id"] == first["id"]
    assert "an hour" in kit.refusal("send_email", **letter("Other"))["message"]
    pw.advance(3600)
    assert kit.use("send_email", **letter("Report"))["id"] != first["id"]


def test_a_send_is_called_queued_and_later_shows_what_became_of_it(pw, kit):
    sent = kit.use("send_email", **letter("Hi", ['"Doe, Jane" <j@example.com>', "k@example.com"]))
    assert (sent["status"], sent["to"]) == ("queued", ["j@example.com", "k@example.com"])
    pw.message_when(sent["id"], lambda message: "captured" in message["labels"])
    assert kit.use("read_message", message_id=sent["id"])["status"] == "captured"


def test_escalating_a_message_puts_each_reason_in_the_queue_once(pw, box, kit):
    id = pw.deliver(box)["id"]
    for reason in ("They want a refund.", "They want a refund.", "And a lawyer."):
        kit.use("escalate_to_human", message_id=id, reason=reason)
    [item] = queue(pw, box)
    assert (item["id"], item["reasons"]) == (id, ["They want a refund. And a lawyer."])


def test_escalating_with_no_message_reaches_the_queue_and_is_no_mail_to_the_agent(pw, box, kit):
    for _ in range(2):
        kit.use("escalate_to_human", reason="Your verification code is 135791, it said.")
    [item] = queue(pw, box)
    assert item["kind"] == "escalated" and "135791" in item["reasons"][0]
    assert kit.use("list_messages", unread_only=False)["messages"] == []
    for name in ("wait_for_email", "get_verification_code"):
        assert kit.use(name, timeout_seconds=0)["status"] == "no_mail"


def test_the_reason_is_shown_for_held_and_for_sent_mail_too(pw, box, kit):
    ids = [pw.deliver(box, ORDERS)["id"], kit.use("send_email", **letter("Hi"))["id"]]
    for id in ids:
        kit.use("escalate_to_human", message_id=id, reason="Please look.")
    reasons = {reason for item in queue(pw, box) for reason in item["reasons"]}
    assert {f"Please look. (About message {id}.)" for id in ids} < reasons


def test_a_blank_text_is_not_sent(kit):
    blank = {"to": "dana@example.org", "subject": "Hi", "text": " \n"}
    assert "text" in kit.refusal("send_email", **blank)["message"]


def test_an_agents_note_to_a_person_is_not_handed_back_to_it_as_mail(pw, box, kit):
    kit.use("escalate_to_human", reason="Are we open on Sundays?")
    path, since = f"/v1/inboxes/{box['id']}/messages", box["created_at"]
    letter = pw.deliver(box)
    (lease,) = pw.call("POST", f"{path}/claim", {"since": since})["data"]
    assert lease["message"]["id"] == kit.use("wait_for_email")["id"] == letter["id"]
    assert pw.call("GET", f"{path}/wait", since=since)["data"]["id"] == letter["id"]
    assert kit.refusal("label_message", message_id=letter["id"], add=["ai:agent-note"])
